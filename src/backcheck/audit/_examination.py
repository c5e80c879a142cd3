"""The experiments of one audit, in the order that finds a fault soonest."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from time import monotonic
from typing import Any

import numpy as np

from backcheck.audit._baseline import Baseline
from backcheck.audit._blame import located
from backcheck.audit._hints import static_hints
from backcheck.audit._record import AuditVerdict
from backcheck.audit._scoring import Scoring
from backcheck.audit.experiments import (
    Budget,
    Chance,
    ChanceTest,
    Decider,
    Fault,
    Lab,
    Lookahead,
    OneBar,
    OutOfBudgetError,
    Symptom,
    find_lookahead,
    first_change,
    other_futures,
)
from backcheck.market import Floats
from backcheck.options import AuditOptions
from backcheck.storage import Progress

_FUTURES, _BARS, _CHANCE = "other futures", "single bars", "markets with no edge"


@dataclass
class Examination:
    lookahead: Lookahead
    faults: list[Fault] = field(default_factory=list)
    doubt: str | None = None
    """Why finding no fault does not clear it."""
    chance: Chance | None = None
    no_edge_returns: list[Floats] = field(default_factory=list)
    untested: list[str] = field(default_factory=list)
    remarks: dict[str, str] = field(default_factory=dict)

    @property
    def verdict(self) -> AuditVerdict:
        return "faulty" if self.faults else "inconclusive" if self.doubt else "none_found"


def examine(
    baseline: Baseline,
    options: AuditOptions,
    deadline: float,
    progress: Progress,
    *,
    with_chance: bool = True,
) -> Examination:
    subject, scoring = baseline.subject, baseline.scoring
    is_traded = bool(baseline.metrics and baseline.metrics.exposure)
    if subject is None or scoring is None or not (is_traded or isinstance(subject, Decider)):
        doubt = baseline.doubt or (
            "It never holds a position." if baseline.ran else "The strategy does not run."
        )
        return Examination(Lookahead(verdict="inconclusive", detail=doubt), doubt=doubt)
    lab = Lab(subject, seed=options.seed % 2**32, deadline=deadline, progress=progress)
    chance = ChanceTest(lab, scoring) if with_chance and is_traded else None
    if isinstance(subject, Decider):
        found = _of_decisions(subject, scoring, options, deadline)
        if chance:
            _within_budget(found, _CHANCE, lambda: _measure(chance, found))
    else:
        found = _of_script(lab, chance)
        found.doubt = baseline.doubt or found.doubt
        found.lookahead = _as_lookahead(found, lab, scoring)
    found.remarks |= lab.remarks
    return found


def _of_decisions(
    subject: Decider[Any], scoring: Scoring, options: AuditOptions, deadline: float
) -> Examination:
    budget = replace(Budget.for_audit(subject, options.cuts), seconds=0.8 * (deadline - monotonic()))
    seen = find_lookahead(subject, budget, first_scored=scoring.stretch.start)
    found = Examination(seen, doubt=seen.detail if seen.verdict == "inconclusive" else None)
    if seen.verdict == "leak":
        is_cheat = seen.method in ("cheat_on_open", "cheat_on_close")
        found.faults.append(
            Fault(
                kind="same_bar" if is_cheat else "lookahead",
                line=seen.line,
                evidence=seen.detail,
                bar=seen.bar,
            )
        )
    return found


def _of_script(lab: Lab, chance: ChanceTest | None) -> Examination:
    found, one_bar = Examination(Lookahead(verdict="none_found", detail="")), OneBar(lab)

    def convict(symptom: Symptom | None) -> None:
        found.faults += [located(symptom, lab.subject, lab.deadline)] if symptom else []

    def on_markets_with_no_edge(test: ChanceTest) -> None:
        _measure(test, found)
        if not found.faults and (symptom := test.invented_profit()):
            _within_budget(found, _BARS, lambda: convict(one_bar.run(is_thorough=True)))
            convict(None if found.faults else symptom)

    if _within_budget(found, "a second run", lambda: _repeat(lab, found)) and found.doubt:
        return found
    _within_budget(found, _FUTURES, lambda: convict(other_futures(lab)))
    if not found.faults:
        _within_budget(found, _BARS, lambda: convict(one_bar.run()))
    if found.untested:
        found.doubt = "The time ran out before its tests were done. Raise --budget."
    if not found.doubt and lab.failures > lab.runs / 2:
        found.doubt = f"It fails on {lab.failures} of {lab.runs} altered copies of its prices."
    if chance:
        _within_budget(found, _CHANCE, lambda: on_markets_with_no_edge(chance))
    if found.chance and not found.doubt and not one_bar.responds and np.ptp(found.chance.sharpes) == 0:
        found.doubt = "Its result is the same whatever prices it is served."
    return found


def _repeat(lab: Lab, found: Examination) -> None:
    """Its randomness is fixed, so that a difference can only come from the prices."""
    real, end = lab.subject.observed, len(lab.panel)
    for seed in (1, 0):
        again = lab.observe(lab.panel, seed)
        if again and not first_change(real, again, end, last_order=end):
            return
        if seed and again:
            found.remarks["random"] = (
                f"It draws unseeded random numbers, which were fixed for the audit. Another draw returns "
                f"{again.over(0, end):,.1%} and not {real.over(0, end):,.1%}."
            )
    found.doubt = "Its result differs between two runs on the same prices, with its randomness fixed."


def _measure(test: ChanceTest, found: Examination) -> None:
    found.chance, found.no_edge_returns = test.run(is_brief=bool(found.faults)), test.returns


def _within_budget(found: Examination, name: str, work: Callable[[], None]) -> bool:
    try:
        work()
    except OutOfBudgetError:
        found.untested.append(name)
        return False
    return True


def _as_lookahead(found: Examination, lab: Lab, scoring: Scoring) -> Lookahead:
    common: dict[str, Any] = {
        "bars": len(scoring.stretch),
        "cuts": lab.runs - lab.failures,
        "skipped": lab.failures,
        "hints": static_hints(lab.subject.code)[:20],
    }
    for fault in (each for each in found.faults if each.kind != "fill"):
        labels = np.char.replace(
            np.datetime_as_string(scoring.stretch.bars.frame.index.to_numpy(), "m"), "T", " "
        )
        index = min(int(np.searchsorted(labels, fault.bar)), len(labels) - 1) if fault.bar else None
        return Lookahead(
            verdict="leak",
            detail=fault.evidence,
            bar=fault.bar,
            bar_index=index,
            line=fault.line,
            method="replaced",
            **common,
        )
    if found.doubt:
        return Lookahead(verdict="inconclusive", detail=found.doubt, **common)
    detail = f"In {common['cuts']} runs on altered prices, nothing earlier changed"
    return Lookahead(
        verdict="none_found",
        detail=f"{detail}{'' if found.faults else ', and no bar paid more than a real position would'}.",
        **common,
    )
