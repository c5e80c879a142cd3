"""Takes a program's faults out, and computes the result that is left."""

import difflib
from collections.abc import Callable
from itertools import islice

from backcheck.audit._defined_run import OwnResultError
from backcheck.audit._first_run import FirstRun
from backcheck.audit.blame import Edit, Sources, propose_fixes
from backcheck.audit.experiments._lab import Examination, Lab, OutOfTimeError
from backcheck.audit.restatement._record import Fix, Restated, Restatement, Step
from backcheck.errors import InputError

# Each fix that is tried costs a whole set of experiments.
_MAX_FIXES_TRIED = 3


def restate(
    first_run: FirstRun, examination: Examination, examine: Callable[[FirstRun], Examination]
) -> Restatement:
    """Return all faults of a result, and the result with each one taken out.

    `examination` is the search for faults in `first_run`. `examine` makes the same search in another run,
    such as that of an edited copy, and draws on the same budget.
    """
    metrics, sources = first_run.metrics, first_run.sources
    if metrics and examination.verdict == "none_found":
        return Restatement([], Restated(total_return=metrics.total_return, sharpe=metrics.sharpe))
    if not (sources and examination.faults and isinstance(examination, Lab)):
        return Restatement(examination.faults)
    fault = examination.faults[0]
    for edit in islice(propose_fixes(sources, fault.kind, fault.location), _MAX_FIXES_TRIED):
        try:
            examination.check_time()
            edited_run = first_run.rerun_edited(edit)
        except (InputError, OwnResultError, OutOfTimeError):
            continue
        if edited_run.metrics and edited_run.has_traded and examine(edited_run).verdict == "none_found":
            total_return, sharpe = edited_run.metrics.total_return, edited_run.metrics.sharpe
            step = Step(
                kind=fault.kind,
                file=fault.file,
                line=fault.line,
                method="fix",
                detail="An edited copy was run.",
                total_return=total_return,
                sharpe=sharpe,
            )
            return Restatement(
                [fault.model_copy(update={"is_confirmed": True})],
                Restated(total_return=total_return, sharpe=sharpe, steps=[step]),
                Fix(diff=_diff(sources, edit), metrics=edited_run.metrics),
            )
    return Restatement(examination.faults)


def _diff(sources: Sources, edit: Edit) -> str:
    """Return the edit as a unified diff. The two header lines are kept only for an imported module."""
    before, after = sources.files[edit.file].split("\n"), edit.text.split("\n")
    lines = difflib.unified_diff(before, after, edit.file, edit.file, n=0, lineterm="")
    return "\n".join(islice(lines, 0 if edit.file else 2, None))
