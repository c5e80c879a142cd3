"""Alter one bar at a time. No earlier result may change, and the profit on that bar must be achievable.

A probe is a bar that was chosen for altering, and its step is an index into the timeline of all assets. A
shape is one version of that bar. The search has two stages. Screening runs each probe once as a rise and once
as a fall, and infers the position from each profit. Unevenness is the relative difference between those
positions. The most uneven probes are then studied: `_payoff.py` runs them in more shapes. Far-apart
probes share a run, as `_bar_runs.py` explains, but a fault is recorded only from runs with one altered bar.

The lab holds the strategy (its `subject`) and its prices (its `panel`). The thresholds were tuned by hand, on
honest and faulty scripts.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from backcheck.audit._faults import Fault
from backcheck.audit._subject import RunPair
from backcheck.audit.experiments._altering import Shape, gap, run
from backcheck.audit.experiments._bar_runs import BarRuns, extreme_move
from backcheck.audit.experiments._entry_dates import is_dated_by_entry
from backcheck.audit.experiments._evidence import describe, name_assets
from backcheck.audit.experiments._lab import Experiment, Lab, Remark
from backcheck.audit.experiments._no_edge import log_moves
from backcheck.audit.experiments._past_check import PastCheck
from backcheck.audit.experiments._payoff import (
    HEAVY_VOLUME,
    LIGHT_VOLUME,
    Counterexample,
    NoProfitError,
    Payoff,
    curve_shapes,
    volume_shapes,
)
from backcheck.audit.experiments._probes import Probe, choose_probes, probe_while_holding, probes_at_the_open

# The numbers of bars that are screened and studied. Fewer are screened if a backtesting library's broker does
# the accounting, since less can then go wrong.
_PROBE_COUNT, _PROBE_COUNT_WITH_BROKER, _STUDY_COUNT = 12, 6, 4
# Those numbers are multiplied by this once another experiment has shown that there is a fault.
_THOROUGH_MULTIPLIER = 3

# The screening fall is smaller than the rise, to expose a position whose size depends on the move's size.
# Their volumes differ too.
_FALL_TO_RISE_RATIO = 0.7

# A bar is studied if its positions in the rise and the fall differ by more than this fraction.
_MIN_UNEVENNESS = 0.04
# A cost of half a percent on the bar makes an honest position look about this uneven.
_MAX_COST_UNEVENNESS = 0.3
# A script that earns less than this fraction of what its position should has left it during the bar.
_MAX_PARTIAL_POSITION = 0.9
# A smaller fraction than this is no profit target, but interest, or a position that is held only overnight.
_MIN_TARGET_GAIN = 0.005
# A position that is opened at the open looks twice as uneven as this, when it is measured from the close.
_MAX_OVERNIGHT_UNEVENNESS = 0.1
# Both are fractions of the usual position, or of the measured one if that is larger. A position below
# `_NO_POSITION` counts as none. `_SMALL_POSITION` is the smallest divisor in computing unevenness.
_NO_POSITION, _SMALL_POSITION = 0.05, 0.15
# A strategy that has a return on the real bar but none on the altered bar has dropped its position. That adds
# `_UNEVENNESS_IF_DROPPED`. The real return must exceed `_MIN_REAL_RETURN` times the usual position.
_MIN_REAL_RETURN, _UNEVENNESS_IF_DROPPED = 0.005, 0.1

# A wrong fill across a gap is harmless if gaps make up less than this fraction of the real bars' variance.
_MIN_GAP_VARIANCE_FRACTION = 0.02
# How a bar that hits both stop and target is handled matters only if this many real bars are that wide.
_MIN_WIDE_BARS = 3

_Suspicion = tuple[Probe, Counterexample]


class _Check(NamedTuple):
    """One of `Payoff`'s checks, with the shapes that it always needs and the probes to which it applies."""

    run: Callable[[Payoff], Counterexample | None]
    shapes: Sequence[Shape]
    applies_to: Callable[[Probe], bool] = lambda _: True


class SingleBars:
    """The search for a fault on single bars.

    `search`, `_screen`, `_study` and the methods that they call to check a run return True once they have
    recorded a fault.
    """

    def __init__(self, lab: Lab) -> None:
        self._lab, self._real_run = lab, lab.subject.observed
        self._move = extreme_move(lab)
        up, down = self._move, -_FALL_TO_RISE_RATIO * self._move
        # Half of each move is in the gap, and half inside the bar.
        self._screening_shapes = (
            Shape(up / 2, up, up / 2, up, HEAVY_VOLUME),
            Shape(down / 2, down / 2, down, down, LIGHT_VOLUME),
        )
        self._runs = BarRuns(lab)
        self._past = PastCheck(lab, self._runs)

    def search(self, *, is_thorough: bool = False) -> bool:
        """Screen the bars on which the strategy acts, and study the suspicious ones."""
        has_broker, effort = self._real_run.has_broker, _THOROUGH_MULTIPLIER if is_thorough else 1
        holding = probe_while_holding(self._lab), self._screening_shapes[0]
        if self._past.finds_leak([holding], self._runs.run_alone(*holding)):  # This also sets `lab.lead`.
            return True
        probes = choose_probes(
            self._lab, self._lab.lead, effort * (_PROBE_COUNT_WITH_BROKER if has_broker else _PROBE_COUNT)
        )
        if self._screen(probes) or (has_broker and self._check_orders_at_the_open()):
            return True
        if self._lab.has_isolated_returns and is_dated_by_entry(self._lab):
            untested = "the fills of its stops and targets, since it books each trade on the day of its entry"
            self._lab.not_testable.append(untested)
            return False
        # A broker sets the fill prices, so the only remaining fault is a trade at an open that has passed.
        if has_broker and not is_thorough:
            probes = [probe for probe in probes if probe.occasion == "order"]
        # A rescaled profit may be uneven only by its error, so such a probe is screened again.
        doubtful = [
            probe for probe in self._rank(probes) if self._runs.forget_packed(probe, keeps_exact=True)
        ]
        if self._screen(doubtful, is_exact=True):
            return True
        suspects = self._unexplained_by_costs(self._rank(probes))
        if self._study(suspects, effort * _STUDY_COUNT):
            return True
        even = [probe for probe in probes if probe not in suspects]
        return not has_broker and self._study(self._find_bracketed(even), _STUDY_COUNT)

    def _screen(self, probes: list[Probe], *, is_exact: bool = False) -> bool:
        """Give each bar a rise and a fall, and check that nothing earlier changes."""
        cases = product(probes, self._screening_shapes)
        return self._runs.run_in_packs(cases, is_exact=is_exact, finds_leak=self._past.finds_leak)

    def _check_orders_at_the_open(self) -> bool:
        """Check that an order which fills at its own bar's open does not depend on the rest of that bar."""
        lab, shapes = self._lab, (run(self._move), run(-self._move))
        locations = {(fill.file, fill.line) for fill in self._real_run.fills if fill.placed >= fill.bar}

        def depends_on_bar(probe: Probe) -> bool:
            reruns = [self._runs.run_alone(probe, shape) for shape in shapes]
            sides = {
                frozenset(
                    (order.symbol, order.size > 0)
                    for order in rerun.orders
                    if order.bar == probe.step and (order.file, order.line) in locations
                )
                for rerun in filter(None, reruns)
            }
            return len(sides) > 1

        probes = probes_at_the_open(lab, _PROBE_COUNT_WITH_BROKER)
        for probe, is_dependent in zip(
            probes, lab.map("Orders at the open", depends_on_bar, probes), strict=True
        ):
            if is_dependent:
                day = lab.panel.label(probe.step)
                evidence = (
                    f"It trades at the open of {day}. With that open unchanged, its orders differ between a "
                    f"{self._move:.0%} rise and fall of {name_assets(probe, lab.panel)} later in that bar."
                )
                self._record(Fault(kind="same_bar", evidence=evidence, bar=day), probe, shapes, "open")
                return True
        return False

    def _record(self, fault: Fault, probe: Probe, shapes: tuple[Shape, Shape], cause: str) -> None:
        panels = self._runs.panel((probe, shapes[0])), self._runs.panel((probe, shapes[1]))
        self._lab.record_fault(fault, RunPair(probe.step, panels, cause=cause))

    def _rank(self, probes: list[Probe]) -> list[Probe]:
        """Return the uneven probes. The most uneven for each occasion, such as "entry", come first."""
        unevenness = {probe: self._unevenness(probe) for probe in probes}
        ranked = sorted(probes, key=unevenness.__getitem__, reverse=True)
        ranked = [probe for probe in ranked if unevenness[probe] > _MIN_UNEVENNESS]
        worst_by_occasion = {probe.occasion: probe for probe in reversed(ranked)}
        return list(dict.fromkeys([*reversed(worst_by_occasion.values()), *ranked]))

    def _unexplained_by_costs(self, probes: list[Probe]) -> list[Probe]:
        """Return the probes that are still uneven without the costs and interest that a flat bar shows."""
        doubtful = [
            probe
            for probe in probes
            if self._lab.is_marked and self._unevenness(probe) < _MAX_COST_UNEVENNESS
        ]
        self._runs.run_in_packs(product(doubtful, [Shape()]), is_exact=False)
        explained = [probe for probe in doubtful if self._unevenness(probe, is_net=True) <= _MIN_UNEVENNESS]
        for probe in doubtful:
            self._runs.forget_packed(probe, keeps_exact=True)
        return [probe for probe in probes if probe not in explained]

    def _find_bracketed(self, probes: list[Probe]) -> list[Probe]:
        """Return the probes on which a position lies between a stop and a target, if there are such orders.

        A script that fills both orders fairly leaves at the open in the rise and in the fall, so it looks
        even. But it earns only part of each move, and still less of a move that begins after the open.
        """
        lab, positions = self._lab, {}
        with suppress(NoProfitError):
            for probe in probes:
                position, in_fall = (
                    self._runs.profit(probe, shape) / shape.close for shape in self._screening_shapes
                )
                is_partial = _NO_POSITION < abs(position) / lab.exposure < _MAX_PARTIAL_POSITION
                is_held_overnight = math.isclose(position, in_fall, rel_tol=_MAX_OVERNIGHT_UNEVENNESS)
                if is_partial and is_held_overnight and probe.assets.issuperset(lab.traded_assets):
                    positions[probe] = position
            for probe, position in islice(positions.items(), 1):
                gain = self._runs.profit(probe, run(math.copysign(self._move, position)))
                if _MIN_TARGET_GAIN < gain / abs(position * self._move) < _MAX_PARTIAL_POSITION:
                    return list(positions)
        return []

    def _unevenness(self, probe: Probe, *, is_net: bool = False) -> float:
        """Return how far the position seems to differ between the rise, the fall and the real bar.

        With `is_net`, the profit on a flat bar is taken out first.
        """
        try:
            flat_profit = self._runs.profit(probe, Shape()) if is_net else 0
            profits = (
                np.array([self._runs.profit(probe, shape) for shape in self._screening_shapes]) - flat_profit
            )
        except NoProfitError:
            return 0
        # The position is held either from the previous close or from the open.
        opens, closes = np.array([(shape.open, shape.close) for shape in self._screening_shapes]).T
        position_in_rise, position_in_fall = min(profits / closes, profits * (1 + opens) / closes, key=np.ptp)
        position = max(abs(position_in_rise), abs(position_in_fall))
        scale = max(self._lab.exposure, position)
        unevenness = abs(position_in_rise - position_in_fall) / max(position, _SMALL_POSITION * scale)
        if position > _NO_POSITION * scale:
            self._lab.responds_to_prices = True
        elif len(probe.assets) == len(self._lab.panel.assets):
            row = max(int(np.searchsorted(self._real_run.steps, probe.step)) - self._lab.lead, 0)
            if abs(self._real_run.returns[row]) > _MIN_REAL_RETURN * scale:
                unevenness += _UNEVENNESS_IF_DROPPED
        return float(unevenness)

    def _study(self, probes: list[Probe], count: int) -> bool:
        """Study `count` bars, and as many again if those leave a suspicion but no proof."""
        suspicions: list[_Suspicion] = []
        for batch in (probes[:count], probes[count : 2 * count]):
            for check in self._checks():
                suspects = {probe for probe, _ in suspicions}
                studied = [probe for probe in batch if probe not in suspects and check.applies_to(probe)]
                self._runs.run_in_packs(product(studied, check.shapes), is_exact=True)
                examples = self._lab.map("Suspect bars", partial(self._check_payoff, check), studied)
                for probe, example in zip(studied, examples, strict=True):
                    if example:
                        suspicions.append((probe, example))
                        if (self._lab.is_marked and example.is_certain) or len(suspicions) > 1:
                            return self._record_strongest(suspicions)
            if not suspicions:
                return False
        return self._lab.is_marked and bool(suspicions) and self._record_strongest(suspicions)

    def _checks(self) -> list[_Check]:
        """Return the checks of a suspect bar, in the order of how often each finds a fault."""
        check_gaps = partial(Payoff.check_gaps, is_marked=self._lab.is_marked)
        volume_checks = [
            _Check(partial(Payoff.check_volume, shape=shape), volume_shapes(shape))
            for shape in self._screening_shapes
        ]
        return [
            _Check(check_gaps, curve_shapes(gap, self._move), self._can_gap),
            _Check(Payoff.check_paths, curve_shapes(run, self._move)),
            *(volume_checks if self._lab.is_marked else []),
        ]

    def _check_payoff(self, check: _Check, probe: Probe) -> Counterexample | None:
        lab, profit = self._lab, partial(self._runs.profit, probe)
        payoff = Payoff(profit, self._move, lab.exposure if lab.is_marked else 1)
        # A strategy may pick its assets by their returns over the very period that it then reports. Dropping
        # the losers looks like a stop filled across a gap, but the real cause is knowing the direction.
        may_rank_on_same_period = self._runs.is_coarse and lab.is_marked and len(lab.panel.symbols) > 1
        with suppress(NoProfitError):
            if not ((example := check.run(payoff)) and self._matters(example, payoff)):
                return None
            # An earlier altered bar may have moved a stop without changing any return, so that is ruled out.
            if self._runs.forget_packed(probe):
                return self._check_payoff(check, probe)
            if example.cause == "gap" and may_rank_on_same_period:
                fall, rise = gap(-self._move), gap(self._move)
                return Counterexample("side", (fall, rise), (profit(fall), profit(rise)), example.is_certain)
            return example
        return None

    def _can_gap(self, probe: Probe) -> bool:
        """Return whether a moved asset's bar opens after the previous step, so that its open can move."""
        panel = self._lab.panel
        later_opens = (
            panel.spans(asset).opens[panel.first_after(asset, probe.step - 1) :] for asset in probe.assets
        )
        return any(len(opens) > 0 and opens[0] >= panel.closings[probe.step - 1] for opens in later_opens)

    def _matters(self, example: Counterexample, payoff: Payoff) -> bool:
        """Return whether the counterexample shows a fault that could affect the real result."""
        # A whole trade's return includes what it gained before the bar, and leaves out a trade that goes on.
        # So its payoff may honestly have any shape, and only a fill at a fixed price proves something.
        is_fixed_price = example.cause == "target_first" or (example.cause == "gap" and not example.level)
        if not (self._lab.is_marked or is_fixed_price):
            return False
        moves = np.concatenate([log_moves(asset.values) for asset in self._lab.panel.assets])
        gaps, highs, lows, closes = moves.T
        if (
            example.cause == "gap"
            and (gaps**2).sum() < _MIN_GAP_VARIANCE_FRACTION * ((gaps + closes) ** 2).sum()
        ):
            self._lab.remarks["gaps_unpaid"] = Remark(
                "note",
                "The strategy fills an order at its price even if the market opens beyond it. These bars "
                "have hardly any gaps, but others would.",
            )
            return False
        if example.cause == "target_first" and (highs - lows > payoff.bracket_width).sum() < _MIN_WIDE_BARS:
            self._lab.remarks["target_first"] = Remark(
                "note",
                "On a bar that reaches both its stop and its target, the strategy takes the target. Hardly "
                "any of these bars is that wide.",
            )
            return False
        return True

    def _record_strongest(self, suspicions: list[_Suspicion]) -> bool:
        probe, example = max(suspicions, key=lambda pair: (pair[1].kind == "fill", pair[1].is_certain))
        evidence = describe(example, probe, self._lab)
        fault = Fault(kind=example.kind, evidence=evidence, bar=self._lab.panel.label(probe.step))
        self._record(fault, probe, example.shapes, example.cause)
        return True


def _run(lab: Lab) -> None:
    earlier_runs, earlier_failures = lab.runs, lab.failed_runs
    if SingleBars(lab).search():
        return
    runs, failures = lab.runs - earlier_runs, lab.failed_runs - earlier_failures
    if failures > runs / 2:
        lab.doubt = f"The strategy fails or times out on {failures} of {runs} altered copies of its prices."
    else:
        lab.passed.append(
            f"In {runs} runs with single bars altered, none paid more than a real position would."
        )


EXPERIMENT = Experiment(
    "single bars", lambda lab: lab.subject.keeps_own_books and not lab.has_fault_in_code, _run, usual_runs=8
)
