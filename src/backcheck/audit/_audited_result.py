"""Take one result of a program through the audit: its faults and books first, then luck and restatement.

A result is an equity curve that the program reports, and a script may report several. The books are
Backcheck's own ledger of the positions behind a result.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from backcheck.audit._examination import find_faults, measure_chance, open_lab
from backcheck.audit._faults import Fault
from backcheck.audit._first_run import FirstRun
from backcheck.audit._metrics import BarWindow, Metrics
from backcheck.audit._robustness import Robustness, measure_robustness
from backcheck.audit._work import Work
from backcheck.audit.books import Books, keep_books
from backcheck.audit.experiments._lab import Examination, Lab
from backcheck.audit.parameters import Neighbourhoods, move_parameters
from backcheck.audit.restatement import Restated, Restatement, restate
from backcheck.options import AuditOptions


@dataclass
class AuditedResult:
    """What the audit has learnt of one result. `examine` gives its verdict, and the other steps add to it."""

    first_run: FirstRun
    examination: Examination
    options: AuditOptions
    work: Work
    books: Books | None = None
    restatement: Restatement | None = None
    neighbourhoods: Neighbourhoods = field(default_factory=Neighbourhoods)

    @classmethod
    def examine(cls, first_run: FirstRun, options: AuditOptions, work: Work) -> Self:
        """Search a result for faults, in its experiments and in its books. The verdict is then final."""
        lab = open_lab(first_run, options, work)
        if lab is None:
            reason = "The strategy never holds a position." if first_run.ran else "The strategy does not run."
            return cls(first_run, Examination(doubt=first_run.doubt or reason), options, work)
        find_faults(lab)
        return cls(first_run, lab, options, work, keep_books(lab, first_run))

    def restate(self) -> None:
        """Take each fault out of the result, which may bring further faults to light."""
        self.restatement = restate(
            self.first_run,
            self.examination,
            lambda run: self.examine(run, self.options, self.work).examination,
        )

    def measure_chance(self) -> None:
        """Run the program on markets with no edge, to see what luck alone earns."""
        if isinstance(self.examination, Lab):
            measure_chance(self.examination)

    def move_parameters(self) -> None:
        """Run a cleared program with other values of its typed-in parameters."""
        lab = self.examination
        if isinstance(lab, Lab) and lab.verdict == "none_found" and self.first_run.has_traded:
            self.neighbourhoods = move_parameters(self.first_run, lab)

    @property
    def faults(self) -> list[Fault]:
        """Every fault that is known, each with its cell if it is in a notebook."""
        faults = self.restatement.faults if self.restatement else self.examination.faults
        cell_of = self.first_run.code.cell_of
        return [
            fault.model_copy(update={"cell": cell_of(fault.line)}) if fault.line and not fault.file else fault
            for fault in faults
        ]

    @property
    def restated(self) -> Restated | None:
        return self.restatement.restated if self.restatement else None

    @property
    def untested(self) -> list[str]:
        """Phrases that name all that was not tested."""
        phrases = [*self.first_run.untested, *self.examination.not_testable, *self.examination.unfinished]
        return list(dict.fromkeys([*phrases, *(self.restatement.untested if self.restatement else [])]))

    @property
    def scored(self) -> BarWindow | None:
        """The bars over which the metrics are computed."""
        return self.first_run.scoring.stretch if self.first_run.scoring else None

    @cached_property
    def buy_and_hold(self) -> Metrics | None:
        return self.scored.buy_and_hold_metrics() if self.scored else None

    @cached_property
    def robustness(self) -> Robustness | None:
        """The stress tests. A script's trades, which it does not show itself, come from the books."""
        track = self.first_run.track
        if not (track and self.scored and self.first_run.has_traded):
            return None
        if self.books and track.turnover is None:
            track = replace(track, turnover=self.books.traded, delayed_returns=self.books.delayed_returns)
        return measure_robustness(
            track, self.scored, trials=self.options.trials, seed=self.options.numpy_seed
        )
