import io
import json
import re
import subprocess
import sys
import threading
from collections import Counter

import pytest
from provider import MODEL

import backcheck
from backcheck.families.quiz import Question, mining
from backcheck.families.quiz.mining._candidate import Variant

GENERATOR = "openai-api/loop/generator"
BACKTEST = """
import json, os, random
import backtrader as bt, numpy as np, pandas as pd
class Hold(bt.Strategy):
    def nextstart(self):
        self.buy(size=3)
cerebro = bt.Cerebro(stdstats=False)
cerebro.adddata(bt.feeds.PandasData(dataname=pd.read_csv("bars.csv", index_col=0, parse_dates=True)))
cerebro.addstrategy(Hold)
cerebro.run()
value = f"{cerebro.broker.getvalue():.2f}"
"""


def block(sentence, answer="value", code=BACKTEST):
    code += f"print('ANSWER_VALUE_JSON:', json.dumps({answer}))"
    return (
        f"Here.\n<<<QUESTION>>>\n{sentence}\n<<</QUESTION>>>\n<<<CODE>>>\n```python\n{code}\n```\n<<</CODE>>>"
    )


SCRIPT = [
    ("kept", block("Buy 3 shares on the first bar and hold. What is the final value?")),
    ("malformed", "<<<QUESTION>>>Never closed"),
    ("verifier_failed", block("Printed, with no backtest.", "'1'", "import json\n")),
    ("verifier_failed", block("Random.", "np.random.rand()")),
    ("verifier_failed", block("Broken.", "1 / 0")),
    ("duplicate", block("Buy 7 shares on the first bar and hold. What is the final value?")),
    ("too_easy", block("How much cash does a default broker start with?", "'10000'")),
    (
        "needs_review",
        block("Misstated \x1b[2J: give whatever the account is worth at last.", "float(value) + 1"),
    ),
    ("unscored", block("Outage: name the closing worth of a small holding.")),
]


def solver(messages):
    prompt = messages[0]["content"]

    def choose(value):
        found = re.search(rf"^([A-D])\. {re.escape(value)}$", prompt, re.MULTILINE)
        return f"<<< {found[1]} >>>" if found else "None of them."

    if "Outage" in prompt:
        return 400
    if messages[-1]["role"] == "tool":
        return choose(messages[-1]["content"])
    return {"code": BACKTEST + "print(value)"} if "tool `python`" in prompt else choose("10000")


def scripted(provider, script):
    replies = iter(script)
    provider.models.update(generator=lambda messages: next(replies)[1], model=solver)


def candidates(folder):
    return [json.loads(line) for line in (folder / "candidates.jsonl").read_text().splitlines()]


def mine(folder, attempts, *more):
    return [
        "quiz",
        "mine",
        "--generator",
        GENERATOR,
        "--solver",
        MODEL,
        "--attempts",
        str(attempts),
        "-o",
        str(folder),
        *more,
    ]


@pytest.mark.slow
def test_one_run_reaches_every_status_and_its_questions_can_be_used(provider, command, tmp_path, monkeypatch):
    scripted(provider, SCRIPT)
    folder = tmp_path / "mined"
    status, output, _ = command(*mine(folder, 9, "--concurrency", "1", "--json"))
    found = candidates(folder)
    assert (status, [each["status"] for each in found]) == (0, [status for status, _ in SCRIPT])
    assert [
        "no Backtrader" in found[2]["detail"],
        "and then" in found[3]["detail"],
        "ZeroDiv" in found[4]["detail"],
    ] == [True] * 3
    assert found[0]["steps"][0]["output"] == Question(**found[0]["question"]).value
    assert (len(found[0]["trials"]), len(found[6]["trials"]), found[0]["question"]["guessable"]) == (
        2,
        4,
        False,
    )
    assert json.loads(output)["funnel"] == {"well_formed": 8, "verified": 5, "new": 4, "hard": 2, "kept": 1}
    prompts = [each["messages"][0]["content"] for each in provider.calls("generator")]
    assert "[duplicate. It is nearly the same as attempt 1.] Buy 7 shares" in prompts[-1]
    assert len({re.search("Make this one about (.*?),", each)[1] for each in prompts}) == 9

    monkeypatch.setattr(sys, "stdin", io.StringIO("what?\na\n"))
    status, output, _ = command("quiz", "review", folder)
    assert all(
        part in output for part in ("Misstated", "float(value) + 1", "The solver ran", "None of them.")
    )
    assert "\x1b" not in output
    questions = [json.loads(line) for line in (folder / "questions.jsonl").read_text().splitlines()]
    wrong_key = questions[0] | {"answer": "AB"[questions[0]["answer"] == "A"]}
    assert backcheck.verify_questions([*questions, wrong_key])["wrong"] == [3]
    assert backcheck.review_questions(folder, reject=[8]) == []

    summary = backcheck.evaluate(
        questions=folder / "questions.jsonl", models=MODEL, tools=True, output=tmp_path / "run"
    )
    assert (summary["quiz"][0]["mode"], summary["quiz"][0]["right"], summary["quiz"][0]["items"]) == (
        "tools",
        1,
        1,
    )

    provider.models["model"] = lambda messages: "No idea."
    assert command(*mine(folder, 9))[0] == 0
    assert (len(provider.calls("generator")), candidates(folder)[8]["status"]) == (9, "needs_review")

    scripted(provider, SCRIPT)
    other = backcheck.mine_questions(
        generator=GENERATOR, solver=MODEL, attempts=1, avoid=folder, output=tmp_path / "other"
    )
    assert other["statuses"]["duplicate"] == 1


@pytest.mark.slow
def test_a_killed_run_loses_no_finished_attempt_and_repeats_none(provider, command, tmp_path):
    is_stuck, may_go_on, calls = threading.Event(), threading.Event(), iter(range(99))

    def generator(messages):
        if next(calls) == 3:
            is_stuck.set()
            may_go_on.wait(60)
        return "malformed"

    provider.models.update(generator=generator, model=solver)
    process = subprocess.Popen([sys.executable, "-m", "backcheck", *mine(tmp_path, 6, "--concurrency", "1")])
    assert is_stuck.wait(120)
    assert "in use by another" in command(*mine(tmp_path, 6))[2]
    process.kill()
    process.wait()
    may_go_on.set()
    assert "trials was 5 and is now 1" in command(*mine(tmp_path, 6, "--trials", "1"))[2]
    assert command(*mine(tmp_path, 6))[0] == 0
    assert [each["attempt"] for each in candidates(tmp_path)] == [1, 2, 3, 4, 5, 6]
    assert len(provider.requests) == 6 + 1


def test_the_token_cap_leaves_attempts_unscored(provider, tmp_path):
    provider.models.update(generator=lambda messages: "malformed", model=solver)
    summary = backcheck.mine_questions(
        generator=GENERATOR, solver=MODEL, attempts=5, token_budget=200, output=tmp_path
    )
    assert (summary["statuses"]["malformed"], summary["statuses"]["unscored"]) == (2, 3)


@pytest.mark.parametrize("truth", ["1234.50", "$-12.00", "0.00", "40 shares", "2021-03-04", "1,250.75"])
def test_made_up_options_put_the_truth_at_every_rank_as_often(truth):
    key = {
        "source": "synthetic",
        "symbol": "S",
        "timeframe": "1d",
        "start": "2021-01-04",
        "length": 9,
        "dated": True,
        "fingerprint": "",
    }
    variant = Variant(
        verifier={"code": "", "seed": 0, "bars": [key, key]}, sentence="?", value=truth, is_askable=True
    )
    ranks = Counter()
    for seed in range(400):
        question = mining.make_question([variant], str(seed))
        assert (len(set(question.options)), question.value) == (4, truth)
        ranks[
            sorted(question.options, key=lambda each: float(re.sub(r"(?<=\d)-|[^-.\d]", "", each))).index(
                truth
            )
        ] += 1
    assert all(70 < ranks[rank] < 130 for rank in range(4))


def test_luck_discards_under_one_in_twenty_and_one_trial_is_the_papers_rule():
    assert [mining.right_answers_needed(trials) for trials in (1, 3, 4, 5, 10)] == [1, 3, 4, 4, 6]
