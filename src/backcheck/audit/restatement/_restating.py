"""Computes a program's result with its faults taken out one after another.

The steps come in a fixed order. Fixes come first, since each gives a program that can be run. Choices that
were made with hindsight are then made on the past alone. Next come the remedies that experiments supplied,
such as the ledger's returns. Any fault that is still left is taken out by a replay.
"""

import difflib
from dataclasses import replace
from itertools import islice

import numpy as np

from backcheck.audit._faults import FAULT_WORDS, Fault, RestatingMethod
from backcheck.audit._first_run import FirstRun
from backcheck.audit._metrics import Metrics
from backcheck.audit._observation import Observation
from backcheck.audit._work import OverBudgetError
from backcheck.audit.experiments._lab import Examination, Lab
from backcheck.audit.restatement._diagnosis import Diagnosis, Examine, is_replayable
from backcheck.audit.restatement._record import Fix, Restated, Restatement, Step
from backcheck.audit.restatement._replay import replay
from backcheck.audit.restatement._walk_forward import past_choices, walk_forward
from backcheck.market import Floats

_REMEDY_DETAILS: dict[RestatingMethod, str] = {
    "ledger": "Its positions were put through Backcheck's own ledger.",
    "corrected_prices": "It was run again with the impossible prices corrected.",
    "full_universe": "The assets that it dropped were put back for as long as they have bars.",
}


def restate(first_run: FirstRun, examination: Examination, examine: Examine) -> Restatement:
    """Return all faults of a result, and the result with each one taken out.

    `examination` is the search for faults in `first_run`. `examine` makes the same search in another run,
    such as that of an edited copy, and draws on the same budget.
    """
    metrics = first_run.metrics
    if metrics and examination.verdict == "none_found":
        return Restatement([], Restated(total_return=metrics.total_return, sharpe=metrics.sharpe))
    if not (examination.faults and isinstance(examination, Lab)):
        return Restatement(examination.faults)
    diagnosis = Diagnosis.of(first_run, examination, examine)
    restatement = Restatement(
        [fault.for_record() for fault in diagnosis.faults], fix=_fix(first_run, diagnosis)
    )
    lab = diagnosis.last.lab
    # A remedy takes out only its own fault, so the search for the others must have been completed.
    if diagnosis.fault_in_code is None and (lab.unfinished or lab.doubt):
        return replace(
            restatement, untested=["the restated result, since further faults could not be ruled out"]
        )
    waterfall = _Waterfall(first_run, diagnosis)
    try:
        stubborn = waterfall.take_out_faults()
    except OverBudgetError:
        return replace(restatement, untested=["the restated result, which the budget did not cover"])
    if stubborn:
        reason = f"the restated result, since no method could undo that it {FAULT_WORDS[stubborn.kind]}"
        return replace(restatement, untested=[reason])
    untested = []
    if diagnosis.fault_in_code:
        untested.append("whether the fault that was replayed hides others, since no edit removed it")
    steps = waterfall.steps
    restated = Restated(
        total_return=steps[-1].total_return,
        sharpe=steps[-1].sharpe,
        is_estimate=any(step.is_estimate for step in steps),
        steps=steps,
    )
    return replace(restatement, restated=restated, returns=waterfall.scored_returns, untested=untested)


class _Waterfall:
    """The steps from the reported result to the restated one."""

    def __init__(self, first_run: FirstRun, diagnosis: Diagnosis) -> None:
        assert first_run.subject is not None
        assert first_run.scoring is not None
        self._diagnosis, self._first_scoring = diagnosis, first_run.scoring
        self._observed = first_run.subject.observed
        self.steps: list[Step] = []

    @property
    def scored_returns(self) -> Floats:
        """The returns after the latest step, on each bar that the first run is scored on."""
        return self._observed.at(self._first_scoring.steps)

    def take_out_faults(self) -> Fault | None:
        """Add a step for each fault. Return the first fault that cannot be taken out, if there is one."""
        for fault, run in self._diagnosis.fixes:
            assert run.subject is not None
            detail = "An edited copy was run, and the experiments no longer find this fault in it."
            self._add(fault, "fix", detail, run.subject.observed, metrics=run.metrics)
        return self._walk_forward() or self._apply_remedies() or self._replay()

    def _walk_forward(self) -> Fault | None:
        run, lab = self._diagnosis.fixed_run, self._diagnosis.last.lab
        pins = [pinned.pin for pinned in self._diagnosis.pins]
        for count, (fault, _) in enumerate(self._diagnosis.pins, 1):
            # Later steps are measured on the copy with the earliest choice, so they can follow only that.
            choices = list(islice(past_choices(run, pins[:count], lab.work), 1 if lab.faults else None))
            if not (choices and (observed := walk_forward(run, choices, lab.work))):
                return fault
            first_day = lab.panel.label(choices[0].split)
            times = "once" if len(choices) == 1 else f"{len(choices)} times"
            detail = f"The choice was made {times} on earlier bars alone, with no position up to {first_day}."
            self._add(fault, "walk_forward", detail, observed, is_estimate=True)
        return None

    def _apply_remedies(self) -> Fault | None:
        """Add a step for each remedy. A remedy includes the earlier ones that share its method."""
        lab = self._diagnosis.last.lab
        steps = np.arange(-1, len(lab.panel))
        own_returns = lab.subject.observed.at(steps)
        changes: dict[RestatingMethod, Floats] = {}
        for fault in lab.faults:
            if (remedy := fault.remedy) is None:
                continue
            if not np.allclose(change := remedy.observed.at(steps) - own_returns, 0):
                if self._diagnosis.fault_in_code and remedy.panel is None:
                    return fault  # A replay runs the program itself, which would bring this fault back.
                changes[remedy.method] = change
            returns = sum(changes.values(), own_returns)
            observed = self._after_split(Observation(steps[1:], returns[1:]))
            # Each method left the other methods' faults in, so the sum of their changes is not exact.
            is_estimate = remedy.is_estimate or len(changes) > 1
            self._add(fault, remedy.method, _REMEDY_DETAILS[remedy.method], observed, is_estimate=is_estimate)
        return None

    def _replay(self) -> Fault | None:
        run, lab, _ = self._diagnosis.last
        if (fault := self._diagnosis.fault_in_code) is None:
            return None
        for unremedied in lab.faults:
            if unremedied.remedy is None and not is_replayable(unremedied):
                return unremedied
        panels = (known.remedy.panel for known in lab.faults if known.remedy and known.remedy.panel)
        if (replayed := replay(run, lab, fault, next(panels, lab.panel))) is None:
            return fault
        observed = self._after_split(replayed.observed)
        self._add(fault, "replay", replayed.detail, observed, is_estimate=replayed.is_estimate)
        return None

    def _after_split(self, observed: Observation) -> Observation:
        """Leave out the returns on the bars from which a pinned choice was made."""
        is_live = observed.steps > self._diagnosis.last.split
        return Observation(observed.steps, np.where(is_live, observed.returns, 0))

    def _add(
        self,
        fault: Fault,
        method: RestatingMethod,
        detail: str,
        observed: Observation,
        *,
        metrics: Metrics | None = None,
        is_estimate: bool = False,
    ) -> None:
        scoring = self._diagnosis.fixed_run.scoring or self._first_scoring
        metrics = metrics or scoring.stretch.metrics(observed.at(scoring.steps))
        self._observed = observed
        self.steps.append(
            Step(
                kind=fault.kind,
                file=fault.file,
                line=fault.line,
                method=method,
                detail=detail,
                is_estimate=is_estimate,
                total_return=metrics.total_return,
                sharpe=metrics.sharpe,
            )
        )


def _fix(first_run: FirstRun, diagnosis: Diagnosis) -> Fix | None:
    """Return the fixes as one unified diff, if they leave no fault. Only a module's diff has header lines."""
    before, after = first_run.sources, diagnosis.fixed_run.sources
    metrics = diagnosis.fixed_run.metrics
    if diagnosis.pins or diagnosis.last.lab.faults or not (before and after and metrics):
        return None
    lines: list[str] = []
    for file in sorted(before.files):
        old, new = before.files[file].split("\n"), after.files.get(file, before.files[file]).split("\n")
        lines += islice(difflib.unified_diff(old, new, file, file, n=0, lineterm=""), 0 if file else 2, None)
    return Fix(diff="\n".join(lines), metrics=metrics)
