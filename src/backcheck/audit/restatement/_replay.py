"""Replays a strategy as if it had run live, without the price moves that it could not have known.

A row is one of the scored returns, and covers one or more steps of the panel. To hide a row, its bars are
made all but flat, so that the strategy chooses its position without them. A second run adds a tiny fraction
of the real move, too small to change a decision. The difference between the two runs, scaled back, is what
that position earns on the real move. The first run shows the costs.

An exact replay hides each row and all later ones in turn, and takes two runs a row. An estimate hides many
rows in one run.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from backcheck.audit._faults import Fault
from backcheck.audit._first_run import FirstRun
from backcheck.audit._observation import Observation
from backcheck.audit._subject import Trial
from backcheck.audit._track import signal_track
from backcheck.audit.experiments._lab import Lab
from backcheck.audit.experiments._no_edge import LazyFactors, factors_for_moves, log_moves
from backcheck.market import Floats, Indices, Panel

# A hidden bar keeps a random move of about this size, because scripts divide by moves and test their signs.
_STAND_IN_MOVE = 2e-5
_STAND_IN_WICK = 2 * _STAND_IN_MOVE
# The second run adds this fraction of the real move, which is about a hundredth of the stand-in's move.
_NUDGE = 2e-5
# An estimate hides every tenth row, so that the other nine keep the strategy's indicators close to the real.
_INTERLEAVED_ROUNDS = 10
# An estimate that must hide the whole future holds each decision for a block. More blocks are less stale.
_BLOCKS = 16
# An exact replay is made only if the budget covers it this many times over, as an estimate is nearly as good.
_SPARE_BUDGET = 10
# No position earns this many times the row's largest move. Such a response comes from a changed decision.
_MAX_LEVERAGE = 20
# The replay is not believed if more than this fraction of the rows show a changed decision.
_MAX_CHANGED_FRACTION = 0.1
# A hidden row earns only costs and interest. If it keeps more than this of its return, it was not hidden.
_MAX_RETURN_LEFT = 0.5
# A script that rounds its prices does not feel the nudge. Then few of the rows with a return respond to it.
_MIN_RESPONDING_FRACTION = 0.25
# A strategy holds nothing overnight if its response to the gaps is below this fraction of its usual return.
_MAX_GAP_RESPONSE = 0.02
_CUTS_IN_A_BATCH = 40

_Flags: TypeAlias = npt.NDArray[np.bool_]


class Replay(NamedTuple):
    observed: Observation
    detail: str
    is_estimate: bool


def replay(run: FirstRun, lab: Lab, fault: Fault, panel: Panel) -> Replay | None:
    """Return what the lab's subject earns live on `panel`, or None if it cannot be replayed.

    Raises `OverBudgetError`.
    """
    subject = lab.subject
    shows_positions = subject.can_be_cut and subject.decided.positions is not None
    # A call on the bars up to some bar costs half a run, on average.
    if shows_positions and panel is lab.panel and lab.work.affords(_SPARE_BUDGET * subject.step_count / 2):
        return _replay_function(run, lab)
    if not lab.is_marked:  # The return of a closed trade cannot be split among its bars.
        return None
    assert lab.scoring is not None
    return _Replayer(lab, panel, lab.scoring.steps, hides_row_before=fault.cause == "time_zone").replay(fault)


def _replay_function(run: FirstRun, lab: Lab) -> Replay:
    """Call a function on the bars up to each bar, and take the last position that it returns."""
    assert run.scoring is not None
    steps = np.arange(lab.subject.step_count)
    trials = [Trial(step, "removed", length=step + 1) for step in steps.tolist()]
    batches = [trials[start : start + _CUTS_IN_A_BATCH] for start in range(0, len(trials), _CUTS_IN_A_BATCH)]
    cuts = (cut for batch in lab.map("Replay", lab.decide, batches) for cut in batch)
    signal = np.array([cut.positions[-1] if cut and cut.positions is not None else 0 for cut in cuts], float)
    returns = signal_track(signal, run.scoring.stretch.bars, run.commission or 0).returns
    detail = "The function was called on each bar with the bars up to then, as it would be live."
    return Replay(Observation(steps, returns), detail, is_estimate=False)


class _Round(NamedTuple):
    """A pair of runs. Both arrays have a flag for each row."""

    hidden: _Flags
    read: _Flags
    """The hidden rows whose returns are taken from this pair."""


@dataclass
class _Replayer:
    lab: Lab
    panel: Panel
    steps: Indices
    """The last step of each row. Row 0 is the starting point, and has no return."""
    hides_row_before: bool
    """True if the strategy takes a price of the row before too early, as across time zones."""
    lead: int = 0
    """How many rows early the strategy dates its returns."""
    keeps_open: bool = False
    """True if the strategy trades from the open, and so may know it."""

    def replay(self, fault: Fault) -> Replay | None:
        rows = np.arange(len(self.steps))
        interleaved = [
            (rows % _INTERLEAVED_ROUNDS == phase) & (rows > 1) for phase in range(_INTERLEAVED_ROUNDS)
        ]
        if not self._calibrate(interleaved[0]):
            return None
        if self.lab.work.affords(_SPARE_BUDGET * 2 * len(rows)):
            rounds = [_Round(rows >= row, rows == row) for row in rows[2:]]
            detail = "Each bar was replayed with that bar and all later ones hidden from the program."
            # A flat future is not the same as none to a statistic of the whole sample.
            is_estimate = fault.kind != "same_bar"
        elif fault.kind == "hindsight" or self.panel.series:
            # The rows that are shown would tell which asset did best. Other series cannot be hidden by row.
            blocks = np.array_split(rows[2:], min(_BLOCKS, len(rows) - 2))
            rounds = [_Round(rows >= block[0], np.isin(rows, block)) for block in blocks]
            detail = f"It was replayed in {len(blocks)} blocks, each with the prices from its start hidden."
            is_estimate = True
        else:
            rounds = [_Round(hidden, hidden) for hidden in interleaved]
            detail = "Each bar was earned by the position that the program takes with that bar's move hidden."
            is_estimate = True
        returns = self._earn(rounds)
        return (
            None if returns is None else Replay(Observation(self.steps[1:], returns[1:]), detail, is_estimate)
        )

    def _calibrate(self, hidden: _Flags) -> bool:
        """Set `lead` and `keeps_open`, and return whether hiding rows takes their returns away."""
        flat, gapped = self._run(hidden), self._run(hidden, gap_nudge=_NUDGE)
        if flat is None or gapped is None or not hidden.any():
            return False
        self.lead = min((0, 1), key=lambda lead: np.abs(np.roll(flat, lead)[hidden]).mean())
        usual_return = np.abs(self.lab.subject.observed.at(self.steps)).mean()
        responses = self._responses(flat, gapped)[hidden]
        self.keeps_open = bool(np.abs(np.nan_to_num(responses)).mean() < _MAX_GAP_RESPONSE * usual_return)
        return bool(np.abs(np.roll(flat, self.lead)[hidden]).mean() < _MAX_RETURN_LEFT * usual_return)

    def _earn(self, rounds: list[_Round]) -> Floats | None:
        """Return each row's live return, or None if the runs fail or do not respond as positions do."""

        def run_pair(pair: _Round) -> tuple[Floats | None, Floats | None]:
            return self._run(pair.hidden), self._run(pair.hidden, gap_nudge=_NUDGE, bar_nudge=_NUDGE)

        costs, responses = np.zeros((2, len(self.steps)))
        failed_rows = 0
        for pair, (flat, nudged) in zip(rounds, self.lab.map("Replay", run_pair, rounds), strict=True):
            if flat is None or nudged is None:
                failed_rows += int(pair.read.sum())
                continue
            costs[pair.read] = np.roll(flat, self.lead)[pair.read]
            responses[pair.read] = self._responses(flat, nudged)[pair.read]
        if failed_rows + np.isnan(responses).sum() > _MAX_CHANGED_FRACTION * len(responses):
            return None
        if np.count_nonzero(responses) < _MIN_RESPONDING_FRACTION * np.count_nonzero(costs):
            return None
        return np.asarray(costs + np.nan_to_num(responses))

    def _responses(self, flat: Floats, nudged: Floats) -> Floats:
        """Return what each row's position earns on the real move, or NaN if the nudge changed a decision."""
        responses = np.roll(nudged - flat, self.lead) / _NUDGE
        return np.where(np.abs(responses) <= self._largest_responses, responses, np.nan)

    @cached_property
    def _largest_responses(self) -> Floats:
        """The most that any position could earn or lose on each row."""
        largest_moves = np.zeros(len(self.steps) + 1)
        for number, asset in enumerate(self.panel.assets):
            sizes = np.abs(log_moves(asset.values)[:, [0, 3]]).sum(axis=1)
            largest_moves = np.maximum(
                largest_moves, np.bincount(self._rows(number), sizes, len(largest_moves))
            )
        return np.minimum(_MAX_LEVERAGE * largest_moves[:-1], 1) + _NUDGE

    def _rows(self, asset: int) -> Indices:
        """Return the row of each of an asset's bars. The bars after all rows get one more."""
        return np.searchsorted(self.steps, self.panel.steps(asset))

    def _run(self, hidden: _Flags, *, gap_nudge: float = 0, bar_nudge: float = 0) -> Floats | None:
        """Return the strategy's return on each row, with some rows hidden and nudged."""
        nudged = np.append(hidden, hidden[-1] and hidden[-2])  # A hidden future takes in the later bars too.
        flat = nudged | np.append(nudged[1:], False) if self.hides_row_before else nudged

        def factors(asset: int) -> Floats:
            rows = self._rows(asset)
            return self._factors(asset, flat[rows], gap_nudge * nudged[rows], bar_nudge * nudged[rows])

        panel = self.panel.altered(LazyFactors(self.panel, factors))
        last_shown_step = int(self.steps[int(flat.argmax()) - 1])
        observed = self.lab.observe(panel.with_later_series(last_shown_step, self.lab.seed))
        return observed.at(self.steps) if observed else None

    def _factors(self, asset: int, is_flat: _Flags, gap_nudges: Floats, bar_nudges: Floats) -> Floats:
        """Return the factors that flatten some of an asset's bars, and add fractions of their real moves."""
        values = self.panel.assets[asset].values
        real = log_moves(values)
        rng = np.random.default_rng([self.lab.seed, asset])
        stand_ins = _STAND_IN_MOVE * rng.uniform(0.3, 1, real.shape) * rng.choice([-1, 1], real.shape)
        stand_ins[:, 1:3] = _STAND_IN_WICK, -_STAND_IN_WICK
        gaps, moves_from_open = np.expm1(real[:, 0]), np.expm1(real[:, 3])
        stand_ins[:, 0] += gap_nudges * gaps
        if self.keeps_open:
            is_first = is_flat & ~np.append(False, is_flat[:-1])
            stand_ins[is_first, 0] = real[is_first, 0]
        else:  # The two nudges must add up to the return from close to close.
            moves_from_open *= 1 + gaps
        stand_ins[:, 3] += bar_nudges * moves_from_open
        factors = factors_for_moves(values, np.where(is_flat[:, None], stand_ins, real))
        # A hidden bar has the volume of the last bar that is shown.
        last_shown = np.maximum.accumulate(np.where(is_flat, 0, np.arange(len(values))))
        np.divide(values[last_shown, 4], values[:, 4], out=factors[:, 4], where=values[:, 4] > 0)
        return factors
