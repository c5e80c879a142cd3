"""Run a strategy with single bars altered, several bars in one run where that gives the same answers.

A probe is a bar that was chosen for altering, and a shape is one version of that bar. A pack is a run in
which several far-apart probes are altered. Most strategies forget an altered bar once it has left their
indicators, so each probe of a pack pays what it would pay alone. That is checked for each probe: the strategy
must be back on its real course before the probe. A probe that fails the check goes into another pack. The
first probe of a pack has a real past, so packs never take more runs than single probes would.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from backcheck.audit._observation import Observation
from backcheck.audit.experiments._altering import AlteredBar, Shape, with_bars
from backcheck.audit.experiments._comparison import returns_side_by_side
from backcheck.audit.experiments._lab import Lab
from backcheck.audit.experiments._payoff import NoProfitError
from backcheck.audit.experiments._probes import MIN_PROBE_SPACING, Probe
from backcheck.engine import Order
from backcheck.market import Panel

# An altered bar moves by `_EXTREME_MOVE`, to trigger any order. For a large position the move is scaled down,
# so that the account loses at most the fraction `_MAX_LOSS`.
_EXTREME_MOVE, _MAX_LOSS = 0.3, 0.6
# Flat bars follow the altered one, so that their returns cannot be mistaken for its return.
_FLAT_BARS, _FLAT_BARS_IF_COARSE = 3, 2
# A result is coarse if more steps than this lie between its returns, as with monthly returns on daily bars.
_MAX_FINE_SPACING = 3
# A run that loses more than this is ruined, and its profit says nothing about its position.
_RUINOUS_PROFIT = -0.85

# The strategy must follow its real course on this last fraction of the steps between two probes. That stretch
# is lengthened until it has `_MIN_RETURNS_COMPARED` non-zero returns.
_COMPARED_FRACTION, _MIN_RETURNS_COMPARED = 0.3, 3
# An account that holds whole shares, or a fixed number of them, never quite returns to its real course. Its
# returns may differ from a multiple of the real ones by the first fraction. Within the second they are exact.
_RETURN_TOLERANCE, _EXACT_TOLERANCE = 0.02, 1e-4
# An order's price and size may differ by these fractions from the real order's, rescaled to the new prices.
_PRICE_TOLERANCE, _SIZE_TOLERANCE = 0.002, 0.1

Case: TypeAlias = tuple[Probe, Shape]


class _Profit(NamedTuple):
    """What the strategy booked for an altered bar. `amount` is None if it failed or was ruined."""

    amount: float | None
    is_alone: bool = True
    """True if no earlier bar was altered in the run."""
    is_exact: bool = True
    """False if the amount was rescaled to the real account, and is only good to a few percent."""


def extreme_move(lab: Lab) -> float:
    """Return the size of an altered bar's move."""
    return min(_EXTREME_MOVE, _MAX_LOSS / lab.exposure) if lab.is_marked else _EXTREME_MOVE


class BarRuns:
    """The runs of one lab's strategy on altered bars. Only the profit on each altered bar is kept."""

    def __init__(self, lab: Lab) -> None:
        self._lab, self._real_run = lab, lab.subject.observed
        self.is_coarse = bool(np.median(np.diff(self._real_run.steps)) > _MAX_FINE_SPACING)
        self._profits: dict[tuple[Probe, Shape, int], _Profit] = {}

    @property
    def tested_probes(self) -> set[Probe]:
        return {probe for probe, _, _ in self._profits}

    def panel(self, *cases: Case) -> Panel:
        """Return the panel in which each probe has its shape."""
        bars = [AlteredBar(probe.step, shape, probe.assets) for probe, shape in cases]
        flat_steps = _FLAT_BARS_IF_COARSE if self.is_coarse else self._lab.lead + _FLAT_BARS
        return with_bars(self._lab.panel, bars, flat_steps)

    def run_alone(self, probe: Probe, shape: Shape) -> Observation | None:
        """Run the strategy with one bar altered, and keep its profit on that bar."""
        lead, rerun = self._lab.lead, self._lab.observe(self.panel((probe, shape)))
        self._profits[probe, shape, lead] = _Profit(self._booked(probe, rerun))
        return rerun

    def profit(self, probe: Probe, shape: Shape) -> float:
        """Return what the strategy books for the altered bar. Raises `NoProfitError`."""
        key = probe, shape, self._lab.lead
        if key not in self._profits:
            self.run_alone(probe, shape)
        if (amount := self._profits[key].amount) is None:
            raise NoProfitError
        return amount

    def forget_packed(self, probe: Probe, *, keeps_exact: bool = False) -> bool:
        """Drop the probe's profits that came after another altered bar. Return whether there were any."""
        keys = [
            key
            for key, profit in list(self._profits.items())
            if key[0] == probe and not (profit.is_exact if keeps_exact else profit.is_alone)
        ]
        for key in keys:
            del self._profits[key]
        return bool(keys)

    def run_in_packs(
        self,
        cases: Iterable[Case],
        *,
        is_exact: bool,
        finds_leak: Callable[[Sequence[Case], Observation | None], bool] = lambda *_: False,
        max_runs: int = sys.maxsize,
        spacing: int = MIN_PROBE_SPACING,
    ) -> bool:
        """Measure the profit of each case in few runs. Return True as soon as `finds_leak` does.

        `finds_leak` is given each pack and its run. With `is_exact`, no rescaled profit is accepted. The
        first round has at most `max_runs` packs, whose probes are `spacing` steps apart. Each later round has
        at most half as many as the one before, and the cases that do not fit are dropped.
        """
        lab = self._lab
        pending = list(cases)
        while pending := [case for case in pending if (*case, lab.lead) not in self._profits]:
            packs, lead = _pack(pending, spacing)[:max_runs], lab.lead
            max_runs, spacing = max_runs // 2, MIN_PROBE_SPACING
            reruns = lab.map("Single bars", lambda pack: lab.observe(self.panel(*pack)), packs)
            pending = []
            for pack, rerun in zip(packs, reruns, strict=True):
                if finds_leak(pack, rerun):
                    return True
                # If the returns turn out to be dated earlier than was thought, the run had too few flat bars.
                pending += self._keep_profits(pack, rerun, is_exact=is_exact) if lab.lead == lead else pack
        return False

    def _keep_profits(self, pack: Sequence[Case], rerun: Observation | None, *, is_exact: bool) -> list[Case]:
        """Keep the profits that a pack's run shows, and return the cases that need another run."""
        lead = self._lab.lead
        if (
            rerun is None and len(pack) > 1
        ):  # Any bar may have caused the failure, so `profit` runs each alone.
            return []
        self._profits[*pack[0], lead] = _Profit(self._booked(pack[0][0], rerun))
        if rerun is None:
            return []
        spoiled = []
        for (previous, _), (probe, shape) in pairwise(pack):
            first = self._first_compared_step(previous, probe)
            scale, was_exact = self._compare_returns(rerun, first, self.last_comparable_step(probe, rerun))
            amount = self._booked(probe, rerun)
            is_usable = scale > 0 and (was_exact or not is_exact)
            if amount is not None and is_usable and self._orders_agree(pack, rerun, first, probe.step):
                self._profits[probe, shape, lead] = _Profit(amount / scale, False, was_exact)
            else:
                spoiled.append((probe, shape))
        return spoiled

    def last_comparable_step(self, probe: Probe, rerun: Observation) -> int:
        """Return the last step whose return cannot cover the altered bar."""
        row = int(np.searchsorted(self._real_run.steps, probe.step)) - 1 - self._lab.lead
        last = int(self._real_run.steps[row]) if row >= 0 else -1
        if not self._lab.is_marked:  # A whole trade may be booked on the day that it opens.
            for observation in (self._real_run, rerun):
                booked = observation.steps[(observation.returns != 0) & (observation.steps < probe.step)]
                if len(booked):
                    last = min(last, int(booked[-1]) - 1)
        return last

    def _booked(self, probe: Probe, rerun: Observation | None) -> float | None:
        if rerun is None:
            return None
        steps, lead = self._real_run.steps, self._lab.lead
        row = int(np.searchsorted(steps, probe.step))
        first_row = max(row - lead, 0)
        # If the returns' dates had to be inferred, they may be one bar late. So the next bar, which is flat,
        # is counted too.
        last = steps[max(row - 1, 0)] if lead else steps[min(row, len(steps) - 1)] + 1
        profit = rerun.over(steps[first_row - 1] + 1 if first_row else 0, last)
        return None if profit < _RUINOUS_PROFIT else profit

    def _first_compared_step(self, previous: Probe, probe: Probe) -> int:
        """Return the step from which a pack's run must follow the real one, for `probe` to count."""
        first = probe.step - int(_COMPARED_FRACTION * (probe.step - previous.step))
        steps, returns = self._real_run.steps, self._real_run.returns
        start, end = np.searchsorted(steps, [(previous.step + probe.step) // 2, probe.step])
        active_steps = steps[start:end][returns[start:end] != 0]
        return int(active_steps[-_MIN_RETURNS_COMPARED:].min(initial=first))

    def _compare_returns(self, rerun: Observation, first: int, last: int) -> tuple[float, bool]:
        """Return the multiple of the real returns that the rerun earns, and whether they are just the same.

        The multiple is 0 if none fits.
        """
        _, real, altered = returns_side_by_side(self._real_run, rerun, first, last)
        if not real.any():
            return float(not altered.any()), False
        sizes = np.abs(real) + np.abs(real).mean()
        if (np.abs(altered - real) <= _EXACT_TOLERANCE * sizes).all():
            return 1, True
        scale = float(real @ altered / (real @ real))
        fits = (np.abs(altered - scale * real) <= _RETURN_TOLERANCE * scale * sizes).all()
        return scale if fits else 0, False

    def _orders_agree(self, pack: Sequence[Case], rerun: Observation, first: int, end: int) -> bool:
        """Return whether the orders from the step `first` up to `end` are the real ones, rescaled."""
        real, altered = (
            sorted((order for order in run.orders if first <= order.bar < end), key=_identity)
            for run in (self._real_run, rerun)
        )
        if list(map(_identity, real)) != list(map(_identity, altered)):
            return False
        if not real:
            return True
        step = np.array([end - 1])
        with np.errstate(all="ignore"):
            levels = (self.panel(*pack).closes(step) / self._lab.panel.closes(step))[0]
            wealth = np.divide(1 + rerun.over(0, first), 1 + self._real_run.over(0, first))
            # An order may be for a fixed number of shares, a fixed sum, or a fraction of the account.
            size_ratios = np.concatenate([[1], 1 / levels, wealth / levels])
        return all(
            _is_rescaled(order.size, new_order.size, size_ratios, _SIZE_TOLERANCE)
            and _is_rescaled(order.price, new_order.price, levels, _PRICE_TOLERANCE)
            and _is_rescaled(order.limit, new_order.limit, levels, _PRICE_TOLERANCE)
            for order, new_order in zip(real, altered, strict=True)
        )


def _pack(cases: Iterable[Case], spacing: int) -> list[list[Case]]:
    """Divide the cases among as few packs as their spacing allows, each in the order of its steps.

    Rises and falls alternate where they can, so that the prices stay near their real level.
    """
    packs: list[list[Case]] = []
    for probe, shape in sorted(cases, key=lambda case: case[0].step):
        choices = [
            (pack[-1][1].close * shape.close > 0, pack[-1][0].step, number)
            for number, pack in enumerate(packs)
            if probe.step - pack[-1][0].step >= spacing
        ]
        if choices:
            packs[min(choices)[-1]].append((probe, shape))
        else:
            packs.append([(probe, shape)])
    return packs


def _identity(order: Order) -> tuple[int, str, str, bool]:
    return order.bar, order.symbol, order.kind, order.size > 0


def _is_rescaled(real: float, altered: float, ratios: np.ndarray, tolerance: float) -> bool:
    return bool(np.isclose(altered, real * ratios, rtol=tolerance, equal_nan=True).any())
