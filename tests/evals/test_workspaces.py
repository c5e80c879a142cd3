import pytest
import sums
from provider import MODEL
from samples import read_lines

import backcheck


@pytest.mark.slow
def test_a_model_drafts_in_its_workspace_and_practises(provider, generated, tmp_path):
    mutant, solution = (
        read_lines(generated / name)[0]["response"] for name in ("mutants.jsonl", "solutions.jsonl")
    )
    replies = iter(
        [
            {"code": "import pandas as pd; pd.read_csv('bars.csv').to_pickle('kept.pkl')"},
            {"code": "import pandas as pd; print(len(pd.read_pickle('kept.pkl')))"},
            {"tool": "practice", "code": mutant},
            {"tool": "practice", "code": solution},
            f"```python\n{solution}```",
        ]
    )
    provider.models["model"] = lambda _: next(replies)
    backcheck.evaluate(models=MODEL, tasks=generated / "tasks.jsonl", tools=True, limit=1, output=tmp_path)
    [line] = read_lines(tmp_path / "results.jsonl")
    _, kept, wrong, right = (step["output"] for step in line["steps"])
    assert (line["passed"], kept, right) == (True, "400", "The practice fills are right.")
    assert "On a practice market the fills first differ" in wrong


CROSS = """
import backtrader as bt

class TradingStrategy(bt.Strategy):
    def __init__(self):
        self.mean = bt.ind.SMA(period=20)

    def next(self):
        if not self.position and self.data.close[0] > self.mean[0]:
            self.buy(size=3)
        elif self.position and self.data.close[0] < self.mean[0]:
            self.close()
"""


@pytest.mark.slow
def test_a_users_own_task_is_graded_by_the_fills_of_its_reference(caplog):
    own = [
        {"id": 1, "description": "Follow the mean.", "Reference": f"```python\n{CROSS}```", "author": "me"},
        {"id": 2, "description": "Cited.", "reference": "Wilder, 1978"},
        {"id": 3, "description": "Broken.", "reference": CROSS.replace("self.mean[0]", "self.nothing")},
    ]
    same = CROSS.replace("self.buy(size=3)", "self.order_target_size(target=3)").replace(
        "self.close()", "self.sell(size=3)"
    )
    answers = [(1, same), (1, CROSS.replace("20", "21")), (2, CROSS), (3, CROSS)]
    right, wrong, cited, broken = backcheck.grade(
        [{"task_id": name, "response": code} for name, code in answers],
        tasks=own,
        start="2024-01-01",
        end="2024-09-01",
    )
    assert (right.faithful, right.passed, right.reward) == (True, True, 1)
    assert (wrong.failure, 0 < wrong.reward < 0.8) == ("wrong_fills", True)
    assert (cited.traded, cited.faithful, broken.unscored) == (True, None, True)
    assert "a reference solution fails" in broken.detail
    assert "'author' of task 1 is ignored" in caplog.text
    assert "'reference' of task 2 is ignored. It must be a solution's code" in caplog.text


@pytest.mark.slow
def test_tasks_that_can_pass_decide_the_ranking_beside_those_that_cannot(tmp_path):
    own = [
        {"id": 1, "description": "Follow the mean.", "reference": CROSS},
        {"id": 2, "description": "Open."},
    ]
    summary = backcheck.evaluate(models="baseline/template", tasks=own, start="2024-01-01", output=tmp_path)
    [row] = summary["leaderboard"]
    assert (row["measure"], row["value"], row["scored"]) == ("passed", 0, 1)


def test_a_log_of_something_else_is_refused(tmp_path):
    (tmp_path / "other.eval").write_text("No log.")
    with pytest.raises(backcheck.InputError, match="cannot be read as a log"):
        backcheck.compare(tmp_path)


@pytest.mark.slow
def test_a_fault_of_ours_in_a_tool_is_unscored_and_its_tokens_are_counted(provider, tmp_path, monkeypatch):
    def lost(*_):
        raise backcheck.SandboxError("A worker was lost.")

    monkeypatch.setattr(sums.Sums, "practice", lost)
    provider.models["model"] = lambda _: {"tool": "practice", "code": "1"}
    [found] = backcheck.evaluate("sums", models=MODEL, tools=True, limit=1, output=tmp_path)["sums"]
    assert (found["unscored_reasons"], found["usage"]["calls"]) == ({"A worker was lost.": 1}, 1)
