"""Answers the quiz without a model, to give each report baselines to compare the models with.

There are three baselines. `reference` recomputes the answer, `shortcuts` guesses from patterns in the
options, and `random` guesses at random. A template is one kind of question, an item is a question's name
within a run, and an epoch is one repetition of all the questions.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from random import Random

from backcheck.errors import UnscoredError
from backcheck.families.quiz._prompt import LETTERS
from backcheck.families.quiz._question import Question
from backcheck.families.quiz._results import QuizResult
from backcheck.families.quiz._shortcuts import shortcut_choice
from backcheck.families.quiz._verify import Verification

BASELINES = ("baseline/reference", "baseline/shortcuts", "baseline/random")


def baseline_results(
    questions: Mapping[str, Question], check: Callable[[Question], Verification], seed: int, epochs: int
) -> dict[object, QuizResult]:
    """Return every baseline's result on every question and epoch, indexed by `QuizResult.key()`.

    A free-response question has no options to guess among. For such a question, `shortcuts` gives the most
    common answer to the other questions of its template, and `random` gives one of those answers at random.
    """
    answers: dict[str, list[str]] = defaultdict(list)
    for question in questions.values():
        answers[question.type].append(question.value)
    top_two = {template: Counter(values).most_common(2) for template, values in answers.items()}
    results: dict[object, QuizResult] = {}
    for item, question in questions.items():
        reference, detail = _reference_answer(question, check)
        for epoch in range(1, epochs + 1):
            rng = Random(f"{seed}/{item}/{epoch}")
            if question.options:
                guesses = (
                    LETTERS[shortcut_choice(question.stem, question.options, rng)],
                    rng.choice(LETTERS),
                )
            else:
                guesses = (
                    _most_common_other_answer(top_two[question.type], question),
                    _random_other_answer(answers[question.type], question, rng),
                )
            for name, answer in zip(BASELINES, (reference, *guesses), strict=True):
                result = QuizResult.pending(question, model=name, item=item, epoch=epoch, mode="no_tools")
                extra_fields = {"detail": detail, "prompt": question.question} if name == BASELINES[0] else {}
                results[result.key()] = result.with_reply(question, f"<<< {answer} >>>").model_copy(
                    update=extra_fields
                )
    return results


def _reference_answer(question: Question, check: Callable[[Question], Verification]) -> tuple[str, str]:
    """Return the recomputed answer and a note on it. If it cannot be recomputed, return the stored answer."""
    try:
        verification = check(question)
    except UnscoredError as error:
        return question.answer, f"Read from the key, since {error}."
    if verification.derived in question.options:
        return LETTERS[question.options.index(verification.derived)], verification.detail
    return verification.derived or "none", verification.detail


def _most_common_other_answer(top_two: list[tuple[str, int]], question: Question) -> str:
    """Return the most common answer to the template, without counting this question's own answer.

    `top_two` holds the template's two most common answers, each with its count.
    """
    # Each entry is (the count without this question, whether the answer differs from this question's, the
    # answer).
    candidates = [
        (count - 1, False, value) if value == question.value else (count, True, value)
        for value, count in top_two
    ]
    count, _, value = max(candidates)  # On a tie, an answer that differs from the question's own wins.
    return value if count else "0"


def _random_other_answer(values: list[str], question: Question, rng: Random) -> str:
    """Return the answer to another question of the template. `values` includes this question's answer."""
    if len(values) < 2:
        return "0"
    index = rng.randrange(len(values) - 1)
    # Skip over this question's own answer.
    if index >= values.index(question.value):
        index += 1
    return values[index]
