"""Summarises a quiz run: each entrant's accuracy, the gain from tools, and whether the questions leak.

An entrant is one model or baseline, with its settings, in one run. Its standing is its row in the report. The
questions leak if they can be answered better than by chance without seeing the bars.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from backcheck.benchmark import Entrant, Line, Section, grouped
from backcheck.benchmark.cells import measure_cell, percent
from backcheck.families.quiz._results import QuizResult
from backcheck.families.quiz._standings import QuizStanding, ToolGain
from backcheck.families.quiz._tables import in_order, quiz_tables
from backcheck.stats.ranking import compare_pair, ranking
from backcheck.stats.rates import Rate, rate

# The significance level of the test for a leak. Every report tests several entrants, so the usual 0.05 would
# often raise a false alarm.
_LEAK_P_VALUE = 0.001


def quiz_section(entrants: Sequence[Entrant[QuizResult]]) -> Section:
    """Return the quiz's part of the report, with the most accurate entrant first."""
    by_accuracy = ranking(entrants)
    entrant_by_label = {entrant.label: entrant for entrant in entrants}
    ranked = [entrant_by_label[label] for label in by_accuracy.scores]
    standings = list(map(_standing, ranked))
    gains = _tool_gains(entrants)
    return Section(
        title="Quiz",
        entrants=ranked,
        standings=standings,
        rankings=[by_accuracy],
        headlines=[Line(entrant.label, {"Accuracy": measure_cell(entrant, "passed")}) for entrant in ranked],
        figures={"tool_gains": gains},
        warnings=_warnings(entrants, standings),
        tables=quiz_tables(ranked, standings, gains),
        items_template=Path(__file__).with_name("templates") / "quiz_items.html",
        page=lambda: {"questions": _questions(entrants)},
    )


def _questions(
    entrants: Sequence[Entrant[QuizResult]],
) -> list[tuple[QuizResult, str, list[tuple[str, QuizResult]]]]:
    """Return one tuple for each distinct question.

    The tuple holds a sample result for the question, the question's prompt, and a list of every (entrant's
    label, result) pair for the question.
    """
    answers = ((entrant.label, result) for entrant in entrants for result in entrant.results)
    groups = grouped(answers, lambda answer: answer[1].fingerprint).values()
    # Not every result stores the prompt. `max` prefers a stored prompt to an empty one.
    return [(group[0][1], max(result.prompt for _, result in group), group) for group in groups]


def _standing(entrant: Entrant[QuizResult]) -> QuizStanding:
    results = entrant.results
    first = results[0]
    # For each question, the fraction of the entrant's answers that were right.
    item_scores = entrant.shares("passed")
    outcomes = Counter(result.outcome for result in results)
    is_guesser = first.model in ("baseline/random", "baseline/shortcuts")
    never_saw_bars = (
        first.mode == "no_tools" and not entrant.is_baseline and all(result.needs_file for result in results)
    )
    return QuizStanding(
        **entrant.standing(),
        mode=first.mode,
        right=outcomes["right"],
        wrong=outcomes["wrong"],
        unparsed=outcomes["unparsed"],
        cut_off=sum(result.cut_off for result in results),
        accuracy=rate(item_scores),
        accuracy_by_epoch=[
            fmean(scores) for epoch in entrant.by("epoch").values() if (scores := epoch.shares("passed"))
        ],
        by={field: _accuracy_by_group(entrant.by(field)) for field in ("difficulty", "template", "strategy")},
        is_leak_check=is_guesser or never_saw_bars,
        beats_chance=_beats_chance(item_scores),
        programs_run=sum(len(result.steps) for result in results),
    )


def _tool_gains(entrants: Sequence[Entrant[QuizResult]]) -> list[ToolGain]:
    """Compare each model that used its tools with the same model without tools."""
    return [
        ToolGain(with_tools=first.label, without_tools=second.label, **dict(pair))
        for first in entrants
        for second in entrants
        if first.model == second.model
        and (first.results[0].mode, second.results[0].mode) == ("tools", "no_tools")
        and (pair := compare_pair(first, second, "passed"))
    ]


def _warnings(entrants: Sequence[Entrant[QuizResult]], standings: Sequence[QuizStanding]) -> list[str]:
    warnings = [
        f"The questions leak: {standing.label} scores {percent(standing.accuracy.value)} without seeing the "
        "bars."
        for standing in standings
        if standing.is_leak_check and standing.beats_chance and standing.accuracy
    ]
    results = [result for entrant in entrants for result in entrant.results]
    if any(result.guessable for result in results):
        warnings.append(
            "Some questions are guessable: they name real bars, or their options can give the answer away."
        )
    if any(result.detail.startswith("Read from the key") for result in results):
        warnings.append("Where it could not work an answer out, baseline/reference read it from the key.")
    if len({frozenset(result.fingerprint for result in entrant.results) for entrant in entrants}) > 1:
        warnings.append(
            "The entrants differ in their questions. Only the paired differences compare like with like."
        )
    return warnings


def _accuracy_by_group(groups: dict[str, Entrant[QuizResult]]) -> dict[str, Rate]:
    return {name: accuracy for name in in_order(groups) if (accuracy := rate(groups[name].shares("passed")))}


def _beats_chance(item_scores: Sequence[float]) -> bool:
    """Return whether the accuracy is significantly above a quarter.

    `item_scores` holds each question's fraction of right answers. The answer to a generated free-response
    question is also drawn from four values, so a guess at it is right at most a quarter of the time.
    """
    from scipy.stats import binom

    return bool(binom.sf(round(sum(item_scores)) - 1, len(item_scores), 1 / 4) < _LEAK_P_VALUE)
