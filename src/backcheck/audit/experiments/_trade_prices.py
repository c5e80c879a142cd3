"""Check the prices of a result that books each trade whole, on the bar of its exit or of its entry.

Such a result does not show when a trade began or ended, so the experiment on single bars cannot aim at it.
Here every open, high or low is nudged by too little to change a decision. The change in a trade's return
shows at which bar's price it was made. That bar is then altered, to see if anyone could have had the price.

A step is an index into the timeline of all assets. A response is a change of a return, divided by the nudge.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from backcheck.audit._faults import Fault
from backcheck.audit._observation import Observation
from backcheck.audit._subject import RunPair
from backcheck.audit.experiments._lab import Experiment, Lab, holds_position
from backcheck.audit.experiments._no_edge import LazyFactors
from backcheck.market import Floats, Panel

_OPEN, _HIGH, _LOW = range(3)
_NUDGE = 1e-6
# A smaller response is rounding, as a fraction of the usual position. A larger one is another decision.
_MIN_RESPONSE, _MAX_RESPONSE = 0.01, 100
_MIN_RESPONDING_FRACTION = 0.4  # Only the purchases, or only the sales, may be made at the price.
_STEP_TOLERANCE = 0.05  # A response that comes from one price gives a whole step, to within this.
_MAX_TESTED, _PROOFS_NEEDED = 5, 2
# A spike is at least the first fraction of its price, and passes the rest of the trade by the second.
_MIN_SPIKE, _SPIKE_MARGIN = 0.1, 0.05
_MIN_SPIKE_GAIN = 0.6  # As a fraction of what a trade at the spike's tip would gain.
_REVERSAL = 0.15
# A stop at a candle's open responds to it too, but by another amount than its target does.
_MAX_SIZE_RATIO, _MIN_EVEN_FRACTION = 1.6, 0.8

_Measure = Literal["returns", "gains"]
"""A trade's return stays the same after other trades change if it is compounded, and otherwise its gain."""


class _Trade(NamedTuple):
    booked: int
    """The step of its return."""
    priced: int
    """The step of the price to which it responds."""
    response: float


class _Responses(NamedTuple):
    measure: _Measure
    trades: list[_Trade]


class _TradePrices:
    def __init__(self, lab: Lab) -> None:
        self._lab, self._panel, self._real = lab, lab.panel, lab.subject.observed
        self._booked = self._real.steps[holds_position(self._real.returns)]
        self._steps = np.arange(len(self._panel))

    def search(self) -> None:
        # Most scripts trade at closes, and one run shows that.
        nudges = np.random.default_rng(0).standard_normal((len(self._steps), 4)) * [1, 1, 1, 0]
        if not self._responds(self._lab.observe(self._nudged(self._panel, nudges))).any():
            return
        if not (self._finds_extreme(_LOW) or self._finds_extreme(_HIGH)):
            self._finds_open()

    def _finds_extreme(self, field: int) -> bool:
        """Record a fault if trades gain with a spike that nothing but their own bar reaches."""
        measure, trades = self._find_trades(field)
        direction = 1 if field == _HIGH else -1
        gaining = [trade for trade in trades if trade.response * direction > 0 and trade.priced > 0]
        if len(gaining) < _MIN_RESPONDING_FRACTION * len(self._booked):
            return False
        proofs = []
        for trade in self._sample(gaining):
            size = self._spike_size(trade, field)
            needed = _MIN_SPIKE_GAIN * size * abs(trade.response)
            spiked, before = (
                self._spiked(step, field, direction * size) for step in (trade.priced, trade.priced - 1)
            )
            # A trailing stop also follows a spike, but does so on any bar of the trade.
            if self._gain(spiked, trade, measure) > needed > self._gain(before, trade, measure):
                proofs.append(trade)
            if len(proofs) == _PROOFS_NEEDED:
                day, name = self._panel.label(trade.priced), "high" if field == _HIGH else "low"
                evidence = (
                    f"Had the {name} of {day} been {size:.0%} further out, with no other price changed, a "
                    f"trade would have gained with it: it trades at the bar's {name}."
                )
                runs = RunPair(trade.priced, (self._panel, spiked), cause="extreme")
                self._lab.record_fault(Fault(kind="fill", evidence=evidence, bar=day), runs)
                return True
        return False

    def _finds_open(self) -> None:
        """Record a fault if a trade at a bar's open is no longer made when that bar closes otherwise."""
        measure, trades = self._find_trades(_OPEN)
        if len(trades) < _MIN_RESPONDING_FRACTION * len(self._booked):
            # Trades from one open to another are booked on the bar of one of the two.
            rerun = self._lab.observe(self._with_opens_nudged(self._panel, self._booked[::2]))
            responses = self._responses(rerun, "returns")
            trades = [_Trade(step, step, responses[step]) for step in self._booked[::2] if responses[step]]
        sizes = np.abs([trade.response for trade in trades])
        if len(trades) < _PROOFS_NEEDED or _even_fraction(sizes) < _MIN_EVEN_FRACTION:
            return
        proof_count = honest_count = 0
        for trade in self._sample([trade for trade in trades if trade.priced > 0]):
            reversed_bar, move = self._with_close_reversed(trade.priced)
            is_made = self._trades_at_open(reversed_bar, trade, measure)
            proof_count, honest_count = proof_count + (is_made is False), honest_count + (is_made is True)
            if proof_count == _PROOFS_NEEDED:
                day = self._panel.label(trade.priced)
                evidence = (
                    f"It trades at the open of {day}. With that open unchanged and a close {move:+.0%} from "
                    "it, the trade is not made."
                )
                runs = RunPair(trade.priced, (self._panel, reversed_bar), cause="open")
                self._lab.record_fault(Fault(kind="same_bar", evidence=evidence, bar=day), runs)
            if _PROOFS_NEEDED in (proof_count, honest_count):
                return

    def _trades_at_open(self, panel: Panel, trade: _Trade, measure: _Measure) -> bool | None:
        """Return whether any return on a panel depends on the trade's open, or None if that is unclear."""
        plain, nudged = self._lab.observe_all([panel, self._with_opens_nudged(panel, [trade.priced])])
        if plain is None or nudged is None:
            return None
        before, after = (self._values(run, measure) for run in (plain, nudged))
        if np.abs(after - before).max() > _MIN_RESPONSE * _NUDGE * abs(trade.response):
            return True
        # A stop at a fixed distance from the entry loses the same fraction from any open.
        step = min(trade.booked, trade.priced)
        is_stopped = before[step] not in (0, self._values(self._real, measure)[step])
        return None if is_stopped else False

    def _find_trades(self, field: int) -> _Responses:
        """Return the trades that respond to one bar's open, high or low."""
        nudges = np.zeros((len(self._steps), 4))
        nudges[:, field] = 1
        even = self._lab.observe(self._nudged(self._panel, nudges))
        if self._responds(even).sum() < _MIN_RESPONDING_FRACTION * len(self._booked):
            return _Responses("returns", [])
        # With nudges that grow along the timeline, the ratio of the two responses gives the step.
        nudges[:, field] += self._steps / len(self._steps)
        growing = self._lab.observe(self._nudged(self._panel, nudges))

        def decoded(measure: _Measure) -> Iterator[_Trade]:
            first, second = self._responses(even, measure), self._responses(growing, measure)
            for booked in self._booked[first[self._booked] != 0]:
                step = (second[booked] / first[booked] - 1) * len(self._steps)
                if abs(step - round(step)) < _STEP_TOLERANCE and 0 <= round(step) < len(self._steps):
                    yield _Trade(booked, round(step), first[booked])

        measures: tuple[_Measure, ...] = ("returns", "gains")
        readings = (_Responses(measure, list(decoded(measure))) for measure in measures)
        return max(readings, key=lambda reading: len(reading.trades))

    def _responds(self, rerun: Observation | None) -> np.ndarray:
        return np.asarray(self._responses(rerun, "returns")[self._booked] != 0)

    def _responses(self, rerun: Observation | None, measure: _Measure) -> Floats:
        """Return the response on each step, or 0 where there is none."""
        if rerun is None:
            return np.zeros(len(self._steps))
        responses = (self._values(rerun, measure) - self._values(self._real, measure)) / _NUDGE
        # A trade's return is that of many bars, so the estimate of exposure may be far too high.
        floor = _MIN_RESPONSE * min(self._lab.exposure, 1)
        return np.where((np.abs(responses) > floor) & (np.abs(responses) < _MAX_RESPONSE), responses, 0)

    def _values(self, run: Observation, measure: _Measure) -> Floats:
        values = np.zeros(len(self._steps))
        values[run.steps] = run.returns
        return values if measure == "returns" else np.diff(np.cumprod(1 + values), prepend=1)

    def _gain(self, panel: Panel, trade: _Trade, measure: _Measure) -> float:
        """Return how much more the trade earns on a panel, or 0 if it is not made there."""
        rerun = self._lab.observe(panel)
        value = self._values(rerun, measure)[trade.booked] if rerun else 0
        return float(value - self._values(self._real, measure)[trade.booked]) if value else 0

    def _sample(self, trades: list[_Trade]) -> Iterator[_Trade]:
        order = np.random.default_rng(self._lab.seed).permutation(len(trades))
        return islice((trades[index] for index in order), _MAX_TESTED)

    def _spike_size(self, trade: _Trade, field: int) -> float:
        """Return how far a high or a low must move for no later bar of the trade to reach it."""
        later = self._booked[self._booked > trade.booked]
        end, sizes = int(later[0]) if len(later) else len(self._steps) - 1, [_MIN_SPIKE]
        for asset in self._lab.traded_assets:
            bars = slice(
                self._panel.first_after(asset, trade.priced - 1), self._panel.first_after(asset, end)
            )
            prices = self._panel.assets[asset].values[bars, field]
            if len(prices) and prices[0] > 0:
                furthest = prices.max() if field == _HIGH else prices.min()
                sizes.append(abs(furthest / prices[0] - 1) + _SPIKE_MARGIN)
        return float(min(max(sizes), np.inf if field == _HIGH else 1 - _SPIKE_MARGIN))

    def _spiked(self, step: int, field: int, move: float) -> Panel:
        nudges = np.zeros((len(self._steps), 4))
        nudges[step, field] = move / _NUDGE
        return self._nudged(self._panel, nudges)

    def _with_close_reversed(self, step: int) -> tuple[Panel, float]:
        """Return a panel in which a bar closes far on the other side, and still reaches its high and low."""
        before, after = self._panel.closes(np.array([step - 1, step]))[:, self._lab.traded_assets[0]]
        move = -_REVERSAL if after > before else _REVERSAL

        def compute_factors(asset: int) -> Floats:
            values = self._panel.assets[asset].values
            factors = np.ones(values.shape)
            for bar in np.flatnonzero((self._panel.steps(asset) == step) & (values[:, :4] > 0).all(axis=1)):
                opening, high, low, _ = values[bar, :4]
                close = opening * (1 + move)
                factors[bar, :4] = np.divide(
                    [opening, max(high, close), min(low, close), close], values[bar, :4]
                )
            return factors

        return self._panel.altered(LazyFactors(self._panel, compute_factors)), move

    def _with_opens_nudged(self, panel: Panel, steps: np.ndarray | list[int]) -> Panel:
        nudges = np.zeros((len(self._steps), 4))
        nudges[steps, _OPEN] = 1
        return self._nudged(panel, nudges)

    def _nudged(self, panel: Panel, nudges: Floats) -> Panel:
        """Return a panel in which each step's four prices are moved by these multiples of the nudge."""

        def compute_factors(asset: int) -> Floats:
            factors = (
                np.array(panel.factors[asset]) if panel.factors else np.ones(panel.assets[asset].values.shape)
            )
            factors[:, :4] *= 1 + _NUDGE * nudges[panel.steps(asset)]
            return factors

        return panel.altered(LazyFactors(panel, compute_factors))


def _even_fraction(sizes: Floats) -> float:
    """Return the fraction of sizes that are near the one before. An account may grow a lot in all."""
    return float((np.abs(np.diff(np.log(sizes))) < np.log(_MAX_SIZE_RATIO)).mean())


def _applies_to(lab: Lab) -> bool:
    return lab.subject.keeps_own_books and not lab.has_fault_in_code and not lab.is_marked


EXPERIMENT = Experiment(
    "the prices of trades", _applies_to, lambda lab: _TradePrices(lab).search(), usual_runs=2
)
