"""Define the `Lab`, which gives each experiment the strategy, the budget and the results so far.

The subject is the strategy under test, and an experiment reruns it on altered prices. A panel holds the bars
of all assets on one timeline, and a step is an index into that timeline. A cut is a rerun with the bars after
some step removed.
"""

import math
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from pydantic import BaseModel

from backcheck.audit._faults import Fault
from backcheck.audit._observation import Observation, regular_steps
from backcheck.audit._scoring import Scoring
from backcheck.audit._subject import Method, RunPair, Subject, Trial
from backcheck.audit._work import Work
from backcheck.audit.experiments._budget import Budget
from backcheck.audit.experiments._comparison import Difference
from backcheck.audit.experiments._no_edge import NoEdge, log_moves
from backcheck.market import Floats, Indices, Panel
from backcheck.storage import Progress, map_lazily, no_progress

# A return below this fraction of the mean absolute return comes from interest or rounding, not a position.
_NEGLIGIBLE_RETURN_FRACTION = 1e-3
# The estimate of exposure is clipped to this range, because it is used as a divisor.
_EXPOSURE_RANGE = 1e-6, 50
# Persistence is the fraction of non-zero returns that directly follow another non-zero return. It is well
# above this threshold for an account that is valued on every bar, and well below for a list of closed trades.
_MIN_PERSISTENCE = 0.6
# Returns are called isolated if their persistence is below `_MIN_PERSISTENCE`. An account that is valued on
# every bar has isolated returns too, if each trade lasts one bar. That is assumed if there are more than
# `_MIN_RETURNS` non-zero returns, and their sizes correlate well with the sizes of those bars' price moves.
_MIN_RETURNS, _MIN_CORRELATION = 10, 0.8
# A run is dear if it takes more CPU seconds than this, or reads more bars than this.
_MAX_CHEAP_SECONDS, _MAX_CHEAP_BARS = 1, 20_000

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Remark(NamedTuple):
    """Something that an experiment noticed but that is not a fault."""

    level: Literal["note", "warning"]
    message: str


class Chance(BaseModel):
    """How the strategy does on markets with no edge."""

    markets: int
    mean_sharpe: float
    p_value: float
    """The probability of a Sharpe ratio as high as the real one, if there is no edge."""
    sharpes: list[float]


@dataclass(kw_only=True)
class Examination:
    """What the experiments found."""

    faults: list[Fault] = field(default_factory=list)
    doubt: str | None = None
    """A reason why the audit is inconclusive even if no fault is found."""
    unfinished: list[str] = field(default_factory=list)
    """The experiments that the budget did not cover."""
    not_testable: list[str] = field(default_factory=list)
    """What could not be tested in any amount of time. It does not make the audit inconclusive."""
    passed: list[str] = field(default_factory=list)
    """A sentence from each experiment that found nothing, which says what it covered."""
    remarks: dict[str, Remark] = field(default_factory=dict)
    """The remarks. Each key is the name of the finding that the remark becomes in the report."""
    leak: tuple[Difference, Method] | None = None
    """The evidence of look-ahead, if any was found.

    The `Difference` is the first decision that changed in a rerun. The `Method` says how the bars were
    altered for that rerun, such as "removed".
    """
    tested_steps: set[int] = field(default_factory=set)
    """Each step for which a rerun, with the later bars removed or replaced, gave a usable result."""
    skipped_steps: set[int] = field(default_factory=set)
    """Each step for which such reruns were tried but none was usable, as when the strategy crashed."""
    decision_steps: list[int] = field(default_factory=list)
    """The steps on which the strategy places an order or changes its position."""
    chance: Chance | None = None
    no_edge_returns: list[Floats] = field(default_factory=list)

    @property
    def has_fault_in_code(self) -> bool:
        """True if a fault was found that would disturb further experiments. A bad price does not."""
        return any(fault.kind != "prices" for fault in self.faults)

    @property
    def verdict(self) -> Literal["faulty", "none_found", "inconclusive"]:
        if self.faults:
            return "faulty"
        return "inconclusive" if self.doubt else "none_found"


@dataclass
class Lab(Examination):
    """The state of the experiments. They run the subject through this object, and record results in it."""

    subject: Subject
    budget: Budget
    scoring: Scoring | None = None
    """How the returns are scored, and over which dates.

    It is None when a model's answer to a benchmark is checked for look-ahead, which needs no scores.
    """
    seed: int = 0
    progress: Progress = no_progress
    first_scored: int = 0
    """The first step that is scored. Cuts at or after this step are tried first."""
    traded: Sequence[int] = ()
    """The indices of the assets that the strategy trades. If it is empty, any may be traded."""
    work: Work = field(default_factory=lambda: Work(math.inf, run_seconds=1))
    """The budget of runs, which the labs of one audit share. By default it has no limit."""

    def __post_init__(self) -> None:
        self.runs = self.failed_runs = 0
        self.randomness: Literal["untested", "none", "seeded", "unrepeatable"] = "untested"
        """What a second run showed. A "seeded" strategy repeats itself only with the same seed."""
        self.responds_to_prices = False
        """True once altering a bar's prices has changed the strategy's return on that bar."""
        self.corrected_panel: Panel | None = None
        """A copy of the panel with estimates in place of impossible prices, or None if there is no copy."""
        self.lead = 0
        """How many rows early the strategy dates its returns: 1 if today's row holds tomorrow's return."""
        self.proof: RunPair | None = None
        """The two runs that showed the latest fault."""
        self._lock = threading.Lock()

    @property
    def panel(self) -> Panel:
        return self.subject.panel

    @property
    def is_dear(self) -> bool:
        """True if a run costs so much that none may be wasted, and few are made after the verdict."""
        bar_count = sum(len(asset.bars) for asset in self.panel.assets)
        return self.subject.seconds > _MAX_CHEAP_SECONDS or bar_count > _MAX_CHEAP_BARS

    @property
    def traded_assets(self) -> list[int]:
        return list(self.traded or range(len(self.panel.assets)))

    @cached_property
    def scored_steps(self) -> Indices:
        """The step before the first scored return, and then the step of each scored return."""
        assert self.scoring
        return self.scoring.steps[self.scoring.stretch.start - 1 : self.scoring.stretch.end]

    def scored_returns(self, observation: Observation) -> Floats:
        return observation.at(self.scored_steps)[1:]

    @cached_property
    def no_edge(self) -> NoEdge:
        """The simulated markets in which no strategy has an edge."""
        panel = self.panel if self.corrected_panel is None else self.corrected_panel
        return NoEdge(panel, (int(self.scored_steps[0]), int(self.scored_steps[-1])), self.seed)

    def share(self, name: Hashable, build: Callable[[], Panel]) -> Panel:
        """Return the altered panel that `name` stands for. A script runs on it once, for all its results."""
        panels = self.subject.shared_panels
        if panels is None:
            return build()
        return panels[name] if name in panels else panels.setdefault(name, build())

    def record_fault(self, fault: Fault, runs: RunPair | None = None) -> None:
        """Record a fault. If the `runs` that showed it are given, use them to find its source line first."""
        if runs:
            self.proof, fault = runs, fault.model_copy(update={"cause": runs.cause})
        self.faults.append(self.subject.locate(fault, runs, self.work) if runs else fault)

    def observe(self, panel: Panel, seed: int = 0) -> Observation | None:
        """Run the subject on a panel, and return None if it fails. Raises `OverBudgetError`."""
        return self.observe_all([panel], seed)[0]

    def observe_all(self, panels: Sequence[Panel], seed: int = 0) -> list[Observation | None]:
        self.work.spend(len(panels))
        return self._count(self.subject.observe(panels, seed))

    def _count(self, observations: list[Observation | None]) -> list[Observation | None]:
        with self._lock:
            self.runs += len(observations)
            self.failed_runs += observations.count(None)
        return observations

    def decide(self, trials: Sequence[Trial], seed: int = 0) -> list[Observation | None]:
        """Rerun the subject for each trial, and return its decisions. Raises `OverBudgetError`."""
        step_count = self.subject.step_count
        self.work.spend(sum(trial.length or step_count for trial in trials) / step_count)
        return self._count(self.subject.decide(trials, seed))

    def map(self, label: str, work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
        """Yield the result of `work` for each item in order. It is lazy, so stopping early saves time."""
        items = list(items)
        results = self._map_in_threads(work, items) if self.budget.is_thorough else map(work, items)
        for done_count, result in enumerate(results, 1):
            self.progress(label, done_count, len(items))
            yield result

    def _map_in_threads(self, work: Callable[[_Item], _Result], items: list[_Item]) -> Iterator[_Result]:
        # A dear run is not started ahead of time, since the results before it may make it needless.
        size = self.subject.jobs if self.is_dear else max(len(items), 1)
        for start in range(0, len(items), size):
            yield from map_lazily(work, items[start : start + size], jobs=self.subject.jobs)

    @cached_property
    def moves(self) -> Floats:
        """The assets' returns, with a column for each asset and a row for each of the subject's returns."""
        steps = self.subject.observed.steps
        closes = self.panel.closes(np.append(max(steps[0] - 1, 0), steps))
        with np.errstate(all="ignore"):
            return np.asarray(np.nan_to_num(closes[1:] / closes[:-1] - 1, posinf=0, neginf=0))

    @cached_property
    def exposure(self) -> float:
        """An estimate of the subject's usual position, as a fraction of its account."""
        returns = self.subject.observed.returns
        is_held = returns != 0
        moves = np.abs(self.moves[np.ix_(is_held, self.traded_assets)])
        usual_move = float(np.median(moves.mean(axis=0))) if is_held.any() else 0
        if not usual_move:
            return 1
        return float(np.clip(np.abs(returns[is_held]).mean() / usual_move, *_EXPOSURE_RANGE))

    @cached_property
    def has_isolated_returns(self) -> bool:
        """True if the subject shows no orders, and zeros separate many of its returns, as in a trade list."""
        observed = self.subject.observed
        is_held = holds_position(observed.at(np.append(-1, regular_steps(observed.steps, self.panel))))
        persistence = (is_held[1:] & is_held[:-1]).sum() / max(is_held.sum(), 1)
        return bool(persistence < _MIN_PERSISTENCE and not observed.orders)

    @cached_property
    def is_marked(self) -> bool:
        """True if the account is marked to market, so that each return covers one bar.

        Otherwise each return covers a whole trade, and is recorded on a single bar.
        """
        if not self.has_isolated_returns:
            return True
        observed = self.subject.observed
        is_held = holds_position(observed.returns)
        if is_held.sum() <= _MIN_RETURNS:
            return False
        # Measure three absolute log moves: close to next open (the gap), open to close, and close to close.
        # Each is summed over an exchange's assets, so `sizes` is indexed by exchange, step and kind of move.
        sizes = np.zeros((len(self.panel.clock_groups), len(self.panel), 3))
        for exchange, group in enumerate(self.panel.clock_groups):
            for number in set(group).intersection(self.traded_assets):
                gaps, _, _, open_to_close = log_moves(self.panel.assets[number].values).T
                moves = np.column_stack([gaps, open_to_close, gaps + open_to_close])
                np.add.at(sizes[exchange], self.panel.steps(number), np.abs(moves))
        # A return may be dated on its own bar, or one step before it.
        alignments = [np.minimum(observed.steps[is_held] + lead, len(self.panel) - 1) for lead in (0, 1)]
        # This has a row for each non-zero return, and a column for each exchange, alignment and kind of move.
        move_sizes = np.hstack([exchange_sizes[steps] for exchange_sizes in sizes for steps in alignments])
        with np.errstate(all="ignore"):
            correlations = np.corrcoef(np.abs(observed.returns[is_held]), move_sizes.T)[0, 1:]
        return bool((correlations > _MIN_CORRELATION).any())


@dataclass(frozen=True)
class Experiment:
    """One way of testing a subject. To add one, define it in a file and name it in `_list.py`."""

    name: str
    """The name that the report shows if the budget does not cover the experiment."""
    applies_to: Callable[[Lab], bool]
    run: Callable[[Lab], None]
    usual_runs: int = 0
    """About how many runs it takes on an honest strategy. The progress bar gives the time left by it."""


def holds_position(returns: Floats) -> np.ndarray:
    """Return a flag for each return, true if the return is large enough to come from a position."""
    sizes = np.abs(returns)
    return np.asarray(sizes > _NEGLIGIBLE_RETURN_FRACTION * sizes.mean())
