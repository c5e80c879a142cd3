import csv

import pytest
from stored_runs import quiz_results, store, task_results

import backcheck


def table(folder, name):
    with (folder / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def bounds(row, heading):
    assert row[heading] == ""
    return float(row[f"{heading} (at least)"]), float(row[f"{heading} (at most)"])


def test_no_table_of_tasks_has_a_rate_on_the_scored_remainder(tmp_path):
    entrants = task_results("a/flaky", ["p", "sp", "sw", "?"]), task_results("a/sound", "pwww")
    summary = backcheck.compare(store(tmp_path / "run", *entrants, turns=2), tables=tmp_path)
    assert summary["pairs"] == []
    assert bounds(table(tmp_path, "codegen-stages")[-1], "Reward") == (0.5, 0.75)
    assert bounds(table(tmp_path, "codegen-failures")[-1], "Wrong fills") == (0.25, 0.5)
    attempts = table(tmp_path, "codegen-attempts")[-1]
    assert [bounds(attempts, name) for name in ("Turn 1", "pass@1")] == [(0.25, 0.5), (0.5, 0.75)]


def test_no_table_of_the_quiz_has_a_rate_on_the_scored_remainder(tmp_path):
    with_tools = quiz_results("a/b", "p???", "pw??", mode="tools", programs=1)
    run = store(tmp_path / "run", quiz_results("a/b", "pwww", "pwww"), with_tools, epochs=2)
    summary = backcheck.compare(run, tables=tmp_path)
    assert summary["pairs"] == summary["tool_gains"] == []
    spread = table(tmp_path, "quiz-runs")[-1]
    assert bounds(spread, "Accuracy over runs: Mean") == (2 / 8, 7 / 8)
    assert {spread[f"Accuracy over runs: {name}"] for name in ("SD", "Low", "High")} == {""}
    assert bounds(table(tmp_path, "quiz-outcomes")[-1], "Answered") == (3 / 8, 1)


def test_one_epoch_has_time_and_tokens_but_no_spread(tmp_path):
    backcheck.compare(store(tmp_path / "run", quiz_results("a/b", "pw")), output=tmp_path / "all.md")
    text = (tmp_path / "all.md").read_text()
    assert "Time and tokens" in text
    assert "over runs" not in text


@pytest.mark.parametrize(
    ("answers", "ranks"),
    [
        (["ppw", "pww", "pww"], [1, 2, 2]),
        (["pww"], [1]),
        (["pww", "wpw"], [None, None]),
        (["www"], [None]),
    ],
)
def test_only_models_are_ranked_and_only_where_a_rank_says_something(answers, ranks, tmp_path):
    models = [quiz_results(f"a/{number}", letters) for number, letters in enumerate(answers)]
    run = store(tmp_path / "run", quiz_results("baseline/reference", "ppp"), *models)
    rows = backcheck.compare(run, tables=tmp_path)["leaderboard"]
    assert [row["rank"] for row in rows] == [None, *ranks]
    assert ("Rank" in table(tmp_path, "quiz-accuracy")[0]) == any(ranks)


def test_each_row_of_the_pairs_names_both_models(tmp_path):
    run = store(tmp_path / "run", *map(quiz_results, ("a/x", "a/y", "a/z"), ("pp", "pw", "ww")))
    backcheck.compare(run, output=tmp_path / "all.html", tables=tmp_path)
    assert "a/x & a/z & " in (tmp_path / "quiz-pairs.tex").read_text()
    assert 'a/x</th><td class="key">a/z<' in (tmp_path / "all.html").read_text()
