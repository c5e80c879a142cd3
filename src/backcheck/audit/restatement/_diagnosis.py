"""Finds all of a program's faults, by taking each one out of the code and examining the edited copy.

The experiments stop at the first fault in the code, because one fault disturbs the tests for the others. A
fault is taken out by a fix, which is an edit that a user could keep, or else by a pin, which imposes the
choice that a statement makes on the early bars alone. Either one counts only if the experiments no longer
find the fault. That also confirms the fault's line.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from backcheck.audit._defined_run import OwnResultError
from backcheck.audit._faults import Fault
from backcheck.audit._first_run import FirstRun
from backcheck.audit._metrics import Metrics
from backcheck.audit._track import market_returns
from backcheck.audit._work import OverBudgetError
from backcheck.audit.blame import Edit, Pin, propose_fixes, propose_pins
from backcheck.audit.experiments._lab import Examination, Lab
from backcheck.audit.restatement._walk_forward import past_choices
from backcheck.errors import InputError

Examine: TypeAlias = Callable[[FirstRun], Examination]

# An edit that does not run costs one run, and one that does costs a whole set of experiments.
_MAX_EDITS_RUN, _MAX_EDITS_EXAMINED = 8, 3
# The first run of an edited copy finds its result, and then fetches it.
_RUNS_FOR_AN_EDIT = 2
# No real backtest has more separate faults in its code. The limit ends a chain of useless edits.
_MAX_FAULTS_TAKEN_OUT = 6
# Returns that follow the market's this closely come from a position that never changes.
_CONSTANT_POSITION_CORRELATION = 0.9999
# One leak can show as either kind, depending on which experiment meets it.
_LEAK_KINDS = ("lookahead", "hindsight")


class Fixed(NamedTuple):
    fault: Fault
    run: FirstRun
    """The copy that has this fix and all earlier ones."""


class Pinned(NamedTuple):
    fault: Fault
    pin: Pin


class _Copy(NamedTuple):
    """A program, with what the experiments found in it."""

    run: FirstRun
    lab: Lab
    split: int = -1
    """The last step that its pinned choices were made on, or -1 if it has none."""


@dataclass
class Diagnosis:
    """The faults of a program, and the edits that take them out."""

    fixed_run: FirstRun
    """The program with all the fixes, and with no pins."""
    last: _Copy
    """The program with all the fixes and pins. Its faults are those that no edit could take out."""
    examine: Examine
    fixes: list[Fixed] = field(default_factory=list)
    pins: list[Pinned] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    """Every fault that any copy showed, each once."""

    @classmethod
    def of(cls, first_run: FirstRun, lab: Lab, examine: Examine) -> "Diagnosis":
        diagnosis = cls(first_run, _Copy(first_run, lab), examine, faults=list(lab.faults))
        with suppress(OverBudgetError):  # The fault that is left may still be replayed.
            for _ in range(_MAX_FAULTS_TAKEN_OUT):
                fault = diagnosis.fault_in_code
                if not (fault and (diagnosis._fix(fault) or diagnosis._pin(fault))):
                    break
        return diagnosis

    @property
    def fault_in_code(self) -> Fault | None:
        """The first fault that is left and that comes with no remedy from its experiment."""
        return next((fault for fault in self.last.lab.faults if fault.remedy is None), None)

    def _fix(self, fault: Fault) -> bool:
        """Try edits of the code, and keep the first that removes the fault."""
        if self.fixed_run.sources is None:
            return False
        examined_count = 0
        for proposal in islice(propose_fixes(self.fixed_run.sources, fault), _MAX_EDITS_RUN):
            edited = self._rerun(self.fixed_run, [proposal.edit])
            if edited is None or (_only_holds(edited) and not _only_holds(self.fixed_run)):
                continue
            copy = self._examine(edited, [pinned.pin for pinned in self.pins])
            if copy and self._is_rid_of(fault, copy.lab, is_guess=proposal.is_guess):
                confirmed = fault.at(proposal.location, is_confirmed=True)
                self.fixes.append(Fixed(confirmed, edited))
                self.fixed_run = edited
                self._move_on(copy, fault, confirmed)
                return True
            examined_count += 1
            if examined_count == _MAX_EDITS_EXAMINED:
                break
        return False

    def _pin(self, fault: Fault) -> bool:
        """Try to impose an early choice on the faulty statement, and keep the pin if the fault goes."""
        run = self.fixed_run
        if (
            not is_replayable(fault)
            or fault.kind not in _LEAK_KINDS
            or run.form != "script"
            or run.sources is None
        ):
            return False
        for pin in propose_pins(run.sources, fault.location):
            copy = self._examine(run, [*(pinned.pin for pinned in self.pins), pin])
            if copy and self._is_rid_of(fault, copy.lab, is_guess=False):
                confirmed = fault.at(
                    pin.location, "hindsight" if pin.picks_by_score else None, is_confirmed=True
                )
                self.pins.append(Pinned(confirmed, pin))
                self._move_on(copy, fault, confirmed)
                return True
        return False

    def _rerun(self, run: FirstRun, edits: Sequence[Edit]) -> FirstRun | None:
        """Run an edited copy on the real prices. Return None if it fails or never trades."""
        for edit in edits:
            self.last.lab.work.spend(_RUNS_FOR_AN_EDIT)
            try:
                run = run.rerun_edited(edit)
            except (InputError, OwnResultError):
                return None
        return run if run.subject and run.scoring and run.has_traded else None

    def _examine(self, run: FirstRun, pins: Sequence[Pin]) -> _Copy | None:
        """Search a copy for faults, with the earliest choices imposed on its pins."""
        split = -1
        if pins:
            choice = next(past_choices(run, pins, self.last.lab.work), None)
            if not (choice and (pinned_run := self._rerun(run, choice.edits))):
                return None
            run, split = pinned_run, choice.split
            # A pin that also holds the rows to be traded leaves nothing to earn after the split.
            if not (run.subject and run.subject.observed.over(split + 1, run.subject.step_count)):
                return None
        lab = self.examine(run)
        # An edit can upset a figure that the script prints, so those are judged on the unedited program.
        lab.faults = [
            fault
            for fault in lab.faults
            if fault.cause not in Metrics.model_fields
            or any(fault.cause == known.cause for known in self.faults)
        ]
        if lab.unfinished and all(fault.remedy for fault in lab.faults):
            raise OverBudgetError
        return _Copy(run, lab, split) if isinstance(lab, Lab) else None

    def _is_rid_of(self, fault: Fault, lab: Lab, *, is_guess: bool) -> bool:
        """Return whether an edited copy lacks the fault, and has at most faults with other causes."""
        in_code = [later for later in lab.faults if later.remedy is None]
        if not in_code:
            return lab.doubt in (None, self.last.lab.doubt)
        if is_guess and any(_kinds_match(fault, later) for later in in_code):
            return False
        if any(later.kind == "lookahead" and later.location == fault.location for later in in_code):
            return False  # The edit itself may have brought that leak.
        taken_out = [fault, *(fixed.fault for fixed in self.fixes), *(pinned.fault for pinned in self.pins)]
        return not any(_may_be_same(earlier, later) for earlier in taken_out for later in in_code)

    def _move_on(self, copy: _Copy, fault: Fault, confirmed: Fault) -> None:
        """Go on from a copy that is rid of `fault`, and list the faults that it shows for the first time."""
        self.last = copy
        self.faults = [confirmed if _may_be_same(known, fault) else known for known in self.faults]
        self.faults += [
            later for later in copy.lab.faults if not any(_may_be_same(known, later) for known in self.faults)
        ]


def is_replayable(fault: Fault) -> bool:
    """Return whether a fault goes away once the program cannot see the later prices."""
    # Assets that are dropped because their bars end stay dropped whatever their prices are.
    return fault.kind in ("lookahead", "same_bar", "fill", "hindsight") and fault.cause != "survivorship"


def _kinds_match(first: Fault, second: Fault) -> bool:
    return first.kind == second.kind or (first.kind in _LEAK_KINDS and second.kind in _LEAK_KINDS)


def _may_be_same(first: Fault, second: Fault) -> bool:
    """Return whether two faults may have one cause: their kinds match, and no lines tell them apart."""
    is_placed_apart = first.location and second.location and first.location != second.location
    return _kinds_match(first, second) and not is_placed_apart


def _only_holds(run: FirstRun) -> bool:
    """Return whether a run is always long or always short, as when an edit compares a bar with itself."""
    assert run.track is not None
    assert run.scoring is not None
    first_held = int((run.track.returns != 0).argmax()) + 1  # The first return bears the cost of entry.
    returns, market = run.track.returns[first_held:], market_returns(run.scoring.stretch.bars)[first_held:]
    if len(returns) < 2 or not (returns.std() and market.std()):
        return False
    return bool(abs(np.corrcoef(returns, market)[0, 1]) > _CONSTANT_POSITION_CORRELATION)
