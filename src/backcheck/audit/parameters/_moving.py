"""Reruns a strategy on the real prices with one constant moved at a time, and ranks each chosen value.

A constant is a parameter if moving it changes the positions. One that only scales the returns, as capital and
leverage do, or only changes the period, is left out after a single run.
"""

from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from backcheck.audit._defined_run import OwnResultError
from backcheck.audit._first_run import FirstRun
from backcheck.audit._work import OverBudgetError
from backcheck.audit.blame import Edit
from backcheck.audit.experiments._lab import Lab
from backcheck.audit.parameters._constants import Constant, find_constants
from backcheck.audit.parameters._peaks import find_lone_peaks, neighbour_values
from backcheck.audit.parameters._record import Neighbour, Neighbourhoods, Parameter
from backcheck.errors import InputError
from backcheck.market import Floats
from backcheck.storage import map_lazily

# Twelve runs give two parameters six neighbours each, or six parameters two each.
_RUNS, _RUNS_IF_DEAR = 12, 4
# A change of costs or of scale leaves the returns this alike. One other position in 2,000 bars does not.
_SAME_POSITIONS_CORRELATION = 0.9999
# Sharpe ratios this close share a rank.
_SHARPE_TOLERANCE = 1e-9
_CONFIG_SUFFIXES = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg")
# A larger file holds data, and no settings.
_MAX_CONFIG_BYTES = 20_000


@dataclass(eq=False)
class _Candidate:
    """A constant, with the values that are left to try and the scored returns of those that ran."""

    constant: Constant
    untried: list[float]
    returns: dict[float, Floats] = field(default_factory=dict)
    is_parameter: bool | None = None
    """None until the strategy has run with another value."""


def move_parameters(first_run: FirstRun, lab: Lab) -> Neighbourhoods:
    """Return the typed-in parameters of a result, each with the Sharpe ratios of its neighbours."""
    assert first_run.sources is not None
    configs = _read_configs(first_run)
    candidates = [
        _Candidate(constant, neighbour_values(constant.size, is_threshold=constant.is_threshold))
        for constant in find_constants(first_run.sources, configs)
    ]
    mover = _Mover(first_run, lab, {**first_run.sources.files, **configs})
    waiting = iter(candidates)
    # Every constant gets a pair of neighbours before any gets a second pair.
    while batch := list(islice(waiting, mover.runs_left // 2)):
        mover.try_next_values(batch)
        mover.try_next_values([candidate for candidate in batch if candidate.is_parameter is not False])
    parameters = [candidate for candidate in candidates if candidate.is_parameter]
    while batch := [candidate for candidate in parameters if candidate.untried][: mover.runs_left // 2]:
        mover.try_next_values(batch * 2)
    peaks = find_lone_peaks(mover.own_returns, [list(candidate.returns.values()) for candidate in parameters])
    return Neighbourhoods(
        [mover.record(candidate, is_peak) for candidate, is_peak in zip(parameters, peaks, strict=True)],
        [candidate.constant.name for candidate in candidates if candidate.is_parameter is None],
    )


class _Mover:
    """Runs edited copies of a strategy, within a number of runs."""

    def __init__(self, first_run: FirstRun, lab: Lab, files: dict[str, str]) -> None:
        self._first_run, self._lab, self._files = first_run, lab, files
        self.own_returns = lab.scored_returns(lab.subject.observed)
        self.runs_left = self._run_count = _RUNS_IF_DEAR if lab.is_dear else _RUNS

    def try_next_values(self, candidates: list[_Candidate]) -> None:
        moves = [(candidate, candidate.untried.pop(0)) for candidate in candidates if candidate.untried]
        edits = [candidate.constant.edit(self._files, size) for candidate, size in moves]
        outcomes = map_lazily(self._run, edits, jobs=self._lab.subject.jobs)
        for returns, (candidate, size) in zip(outcomes, moves, strict=True):
            self.runs_left -= 1
            self._lab.progress("Moving the parameters", self._run_count - self.runs_left, self._run_count)
            if returns is not None and returns.std():
                candidate.returns[size] = returns
                candidate.is_parameter = candidate.is_parameter or _differ(self.own_returns, returns)

    def record(self, candidate: _Candidate, is_lone_peak: bool) -> Parameter:
        assert self._lab.scoring is not None
        constant, sharpe_of = candidate.constant, self._lab.scoring.sharpe
        sharpe = sharpe_of(self.own_returns)
        neighbours = [
            Neighbour(value=constant.sign * size, sharpe=sharpe_of(returns))
            for size, returns in candidate.returns.items()
        ]
        return Parameter(
            name=constant.name,
            file=constant.location.file or None,
            line=constant.location.line,
            value=constant.sign * constant.size,
            sharpe=sharpe,
            neighbours=sorted(neighbours, key=lambda neighbour: neighbour.value),
            rank=1 + sum(neighbour.sharpe > sharpe + _SHARPE_TOLERANCE for neighbour in neighbours),
            is_lone_peak=is_lone_peak,
        )

    def _run(self, edit: Edit) -> Floats | None:
        """Return the scored returns of an edited copy, or None if it fails or the budget is spent."""
        lab = self._lab
        try:
            lab.work.spend()
            if sources := lab.subject.sources:
                if edit.file not in sources.files:  # The guest knows a file of settings by its whole path.
                    edit = edit._replace(file=f"{self._first_run.project.root}/{edit.file}")
                [observed] = lab.subject.with_edit(edit).observe([lab.panel])
            else:
                subject = self._first_run.rerun_edited(edit).subject
                observed = subject.observed if subject else None
        except (OverBudgetError, InputError, OwnResultError):
            return None
        return lab.scored_returns(observed) if observed else None


def _differ(own: Floats, moved: Floats) -> bool:
    """Return whether two runs hold different positions in the period in which both trade."""
    own_bars, moved_bars = np.flatnonzero(own), np.flatnonzero(moved)
    # The first return bears the cost of entry.
    shared = slice(max(own_bars[0], moved_bars[0]) + 1, min(own_bars[-1], moved_bars[-1]))
    own, moved = own[shared], moved[shared]
    if len(own) < 2 or not (own.std() and moved.std()):
        return True
    return bool(np.corrcoef(own, moved)[0, 1] < _SAME_POSITIONS_CORRELATION)


def _read_configs(first_run: FirstRun) -> dict[str, str]:
    """Return the text of each file of settings that the program touched, by its path from the root."""
    project, configs = first_run.project, {}
    for path in sorted(project.touched):
        is_config = path.suffix.lower() in _CONFIG_SUFFIXES and path.is_file()
        if project.root and is_config and path.stat().st_size <= _MAX_CONFIG_BYTES:
            configs[path.relative_to(project.root).as_posix()] = path.read_bytes().decode(errors="replace")
    return configs
