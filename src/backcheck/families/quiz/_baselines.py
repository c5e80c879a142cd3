"""The answers that stand in every report, to show what a score on these questions is worth."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from random import Random

from backcheck.errors import UnscoredError
from backcheck.families.quiz._prompt import LETTERS
from backcheck.families.quiz._question import Question
from backcheck.families.quiz._results import QuizResult
from backcheck.families.quiz._shortcuts import shortcut_choice
from backcheck.families.quiz._verify import Finding

BASELINES = ("baseline/reference", "baseline/shortcuts", "baseline/random")


def baseline_results(
    questions: Mapping[str, Question], check: Callable[[Question], Finding], seed: int, epochs: int
) -> dict[object, QuizResult]:
    """Where there are no options, the two guessers go by the answers to the template's other questions."""
    answers: dict[str, list[str]] = defaultdict(list)
    for question in questions.values():
        answers[question.type].append(question.value)
    commonest = {template: Counter(values).most_common(2) for template, values in answers.items()}
    results: dict[object, QuizResult] = {}
    for item, question in questions.items():
        reference, detail = _reference(question, check)
        for epoch in range(1, epochs + 1):
            draw = Random(f"{seed}/{item}/{epoch}")
            if question.options:
                guesses = (
                    LETTERS[shortcut_choice(question.stem, question.options, draw)],
                    draw.choice(LETTERS),
                )
            else:
                guesses = (
                    _most_common_elsewhere(commonest[question.type], question),
                    _another(answers[question.type], question, draw),
                )
            for name, answer in zip(BASELINES, (reference, *guesses), strict=True):
                result = QuizResult.pending(question, model=name, item=item, epoch=epoch, mode="no_tools")
                notes = {"detail": detail, "prompt": question.question} if name == BASELINES[0] else {}
                results[result.key()] = result.marked(question, f"<<< {answer} >>>").model_copy(update=notes)
    return results


def _reference(question: Question, check: Callable[[Question], Finding]) -> tuple[str, str]:
    """The checker's own answer, or the key where it cannot work one out."""
    try:
        finding = check(question)
    except UnscoredError as error:
        return question.answer, f"Read from the key, since {error}."
    if finding.derived in question.options:
        return LETTERS[question.options.index(finding.derived)], finding.detail
    return finding.derived or "none", finding.detail


def _most_common_elsewhere(commonest: list[tuple[str, int]], question: Question) -> str:
    others = [
        (count - (value == question.value), value != question.value, value) for value, count in commonest
    ]
    count, _, value = max(others)
    return value if count else "0"


def _another(values: list[str], question: Question, draw: Random) -> str:
    if len(values) < 2:
        return "0"
    own, picked = values.index(question.value), draw.randrange(len(values) - 1)
    return values[picked + (picked >= own)]
