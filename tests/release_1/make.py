"""Wrote this folder's files, with the first release (commit c0d4dd3) and `tests` on the import path.

They stand for files that users hold, so never write them again with a later release.
"""

import contextlib
import json
import multiprocessing
import re
import shutil
import tarfile
import time
from collections import Counter
from pathlib import Path

import pytest
from provider import HANG, JUDGE, MODEL, Provider, opinion
from samples import BROKEN, TRADES, read_lines, tasks, write_lines

import backcheck

HERE = Path(__file__).parent
PRICES = {MODEL: (2, 10), JUDGE: (1, 5)}
RUNS = {
    "generated": {"suites": ["quiz", "codegen", "concordance", "judge"], "tool_gain": True},
    "own": {
        "suites": ["quiz", "codegen"],
        "tasks": HERE / "own_tasks.jsonl",
        "questions": HERE / "questions.jsonl",
    },
}
CORPORA = {"quiz": {"count": 40, "test_share": 0.9}, "codegen": {"count": 5, "test_share": 0.8}}
QUESTIONS = {
    "questions": {"count": 4, "seed": 3},
    "free_questions": {"count": 2, "seed": 4, "bars": 30, "inline_bars": True, "free_response": True},
}


def evaluate(name, output, **changes):
    options = {"models": MODEL, "judge": JUDGE, "limit": 2, "turns": 2, "prices": PRICES, "jobs": 1}
    return backcheck.evaluate(**RUNS[name] | changes, **options, output=output)


def text_of(messages):
    return "\n".join(str(message["content"]) for message in messages)


def model(messages):
    """Each first strategy fails, so that a second turn is needed."""
    text = text_of(messages)
    if "## Question" in text:
        may_run_code = "`python`" in text and all(message["role"] != "tool" for message in messages)
        return {"code": "print(1)"} if may_run_code else "<<< A >>>"
    if re.search(r"SYN\d", text) and "strategy(df)" in text:
        return (
            "Long above the 20-day mean.\n\nClaimed edge: it should outperform buy-and-hold.\n\n"
            "```python\ndef strategy(df):\n    return df.Close > df.Close.rolling(20).mean()\n```"
        )
    if all(message["role"] != "assistant" for message in messages):
        return BROKEN
    first_task, first_solution = (read_lines(HERE / f"{name}.jsonl")[0] for name in ("tasks", "solutions"))
    return first_solution["response"] if first_task["description"] in text else TRADES


def judge(messages):
    if "nothing_added" in text_of(messages):
        return json.dumps({"direction": True, "indicators": True, "exits": False, "nothing_added": True})
    return opinion()


def kind_of(request):
    text = text_of(request["messages"])
    if "## Question" in text:
        return "quiz with tools" if request.get("tools") else "quiz"
    is_concordance = "nothing_added" in text or "strategy(df)" in text
    return f"{'concordance' if is_concordance else 'codegen'} {request['model']}"


def _interrupt_run(name, output, provider):
    """Kills the run while it waits for each family's second item, and codegen for its second turn."""
    firsts = {}

    def stalling(answer, who):
        def reply(messages):
            kind = kind_of({"model": who, "messages": messages, "tools": "`python`" in text_of(messages)})
            prompt = next(each["content"] for each in messages if each["role"] == "user")
            is_first_turn = kind == "codegen model" and len(messages) < 3
            return answer(messages) if firsts.setdefault(kind, prompt) == prompt or is_first_turn else HANG

        return reply

    provider.models.update(model=stalling(model, "model"), judge=stalling(judge, "judge"))
    process = multiprocessing.get_context("spawn").Process(target=evaluate, args=(name, output))
    process.start()
    seen = len(provider.requests)
    while len(provider.requests) == seen:
        time.sleep(1)
    while len(provider.requests) > seen:
        seen = len(provider.requests)
        time.sleep(5)
    process.kill()
    provider.models.update(model=model, judge=judge)


def _interrupt_corpus(kind, output):
    """Leaves one split in a shard, and part of the other in the journal."""

    def progress(split, done, total):
        if split == "test" and done:
            raise KeyboardInterrupt

    with contextlib.suppress(KeyboardInterrupt):
        backcheck.build_corpus(kind, **CORPORA[kind], output=output, jobs=1, progress=progress)


def main(provider):
    files = {name: HERE / f"{name}.jsonl" for name in ("solutions", "mutants")}
    backcheck.build_tasks(count=3, output=HERE / "tasks.jsonl", mutants_per_task=1, **files)
    responses = [each for path in files.values() for each in read_lines(path)]
    backcheck.grade(responses, tasks=HERE / "tasks.jsonl", output=HERE / "verdicts.jsonl")
    write_lines(HERE / "own_tasks.jsonl", tasks(2))
    for name, options in QUESTIONS.items():
        backcheck.build_questions(**options, output=HERE / f"{name}.jsonl")
    for kind, options in CORPORA.items():
        backcheck.build_corpus(kind, **options, output=HERE / f"corpora/{kind}")
        _interrupt_corpus(kind, HERE / f"corpora/{kind}_half")
    left = {}
    for name in RUNS:
        provider.models.update(model=model, judge=judge)
        evaluate(name, HERE / f"runs/{name}")
        _interrupt_run(name, HERE / f"runs/{name}_half", provider)
        provider.requests.clear()
        evaluate(name, shutil.copytree(HERE / f"runs/{name}_half", HERE / "runs/resumed"))
        shutil.rmtree(HERE / "runs/resumed")
        left[name] = Counter(map(kind_of, provider.requests))
    (HERE / "runs/calls_left.json").write_text(json.dumps(left, indent=2, sort_keys=True) + "\n")
    for folder in HERE.glob("*/*/"):  # Logs name the machine's paths, and neither they nor reports are read.
        shutil.rmtree(folder / "logs", ignore_errors=True)
        for name in ("report.html", ".lock"):
            (folder / name).unlink(missing_ok=True)
    _pack()


def _pack():
    with tarfile.open(HERE / "folders.tar.xz", "w:xz") as archive:
        for name in ("runs", "corpora"):
            archive.add(HERE / name, name)
            shutil.rmtree(HERE / name)


if __name__ == "__main__":
    with Provider() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOOP_BASE_URL", server.url)
        patch.setenv("LOOP_API_KEY", "loopback-secret-key")
        main(server)
