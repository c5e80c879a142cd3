"""Finished runs written straight to a folder, so that reports are tested without grading anything."""

from backcheck.benchmark import Step, TaskResult, Turn, Verdict
from backcheck.families.quiz._results import QuizResult
from backcheck.report import Run, summarise, write_run
from backcheck.storage import RunInfo, Usage

_STAGES = ("compiled", "ran", "traded", "passed")
# Each letter is one reply: passed, a syntax error, no orders, or wrong fills. "?" is a call that timed out.
_REPLIES = {"p": (4, None), "s": (0, "syntax_error"), "n": (2, "no_orders"), "w": (3, "wrong_fills")}
_UNSCORED = {"unscored": True, "detail": "Unscored: the call timed out."}


def _verdict(item, letter):
    reached, failure = _REPLIES[letter]
    stages = {stage: place < reached for place, stage in enumerate(_STAGES)}
    return Verdict(task_id=item, **stages, failure=failure, reward=float(not failure))


def task_results(model, tasks, suite="codegen", **fields):
    """Each of `tasks` is a string with a letter for each turn."""
    results = []
    for item, turns in enumerate(tasks):
        history = [Turn(reply="", verdict=_verdict(item, letter)) for letter in turns if letter != "?"]
        last = {"task_id": item, **_UNSCORED} if turns[-1] == "?" else dict(history[-1].verdict)
        groups = {
            "difficulty": ("easy", "hard")[item % 2],
            "source": ("reddit", "github", "reddit")[item % 3],
        }
        identity = {"suite": suite, "model": model, "item": item, "epoch": 1, "fingerprint": str(item)}
        results.append(
            TaskResult(
                **last | identity | groups | fields, generated=True, history=history, turns=len(history)
            )
        )
    return results


def quiz_results(model, *epochs, mode="no_tools", programs=0):
    """Each of `epochs` is a string with a letter for each question: "p" is right, "w" wrong, "?" unscored."""
    outcomes = {"p": {"passed": True, "outcome": "right"}, "w": {"passed": False, "outcome": "wrong"}}
    return [
        QuizResult(
            **outcomes.get(letter, _UNSCORED),
            model=model,
            mode=mode,
            item=item,
            epoch=epoch,
            fingerprint=str(item),
            expected="A",
            template="volume",
            difficulty=("easy", "hard")[item % 2],
            strategy=None,
            options=4,
            needs_file=False,
            guessable=False,
            usage=Usage(calls=1, input_tokens=100, output_tokens=10 * item, seconds=5),
            steps=[Step(code="1", output="1")] * programs,
        )
        for epoch, answers in enumerate(epochs, start=1)
        for item, letter in enumerate(answers)
    ]


def store(folder, *entrants, **fields):
    defaults = {"judge": None, "turns": 1, "epochs": 1, "settings": {"inputs_hash": "feedc0de"}}
    info = RunInfo(name=folder.name, versions={"backcheck": "9.8.7"}, **defaults | fields)
    run = Run(info, [result for results in entrants for result in results])
    write_run(folder, run, summarise([run]).as_json())
    return folder
