import csv
import json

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


def on_items(results, items, **fields):
    return [
        result.model_copy(update={"item": item, "fingerprint": str(item), **fields})
        for result, item in zip(results, items, strict=True)
    ]


def test_each_set_of_items_has_its_own_ranks_measure_and_overview_column(tmp_path):
    first = store(
        tmp_path / "first", task_results("a/x", "pww"), task_results("a/y", "www"), quiz_results("a/x", "p")
    )
    unjudged = [
        on_items(task_results(*entrant), [7, 8], generated=False)
        for entrant in (("a/x", "wn"), ("a/y", "ww"))
    ]
    runs = [first, store(tmp_path / "second", *unjudged)]
    summary = backcheck.compare(runs, output=tmp_path / "all.html", tables=tmp_path)
    rows = [row for row in summary["leaderboard"] if row["suite"] == "codegen"]
    assert [(row["item_set"], row["model"], row["measure"], row["rank"]) for row in rows] == [
        (1, "a/x", "passed", 1),
        (1, "a/y", "passed", 2),
        (2, "a/y", "traded", 1),
        (2, "a/x", "traded", 2),
    ]
    assert len(summary["models"]) == 4
    assert [
        (row["label"], float(row["Codegen on first: Faithful"]), float(row["Codegen on second: Trades"]))
        for row in table(tmp_path, "overview")
    ] == [("a/x", 1 / 3, 0.5), ("a/y", 0, 1)]
    assert [row["Items"] for row in table(tmp_path, "codegen-2-stages")] == ["2", "2"]
    assert 'id="codegen-2"' in (tmp_path / "all.html").read_text()


def test_sets_that_overlap_in_part_are_ranked_apart_and_paired_on_what_they_share(tmp_path):
    runs = [
        store(tmp_path / "first", task_results("a/x", "wpp")),
        store(tmp_path / "second", on_items(task_results("a/y", "wwp"), [1, 2, 3])),
    ]
    summary = backcheck.compare(runs, output=tmp_path / "all.csv")
    [pair] = summary["pairs"]
    assert (pair["first"], pair["difference"]["value"], pair["difference"]["tasks"]) == ("a/x", 1, 2)
    first, second = table(tmp_path, "all")
    assert (first["item_set"], second["item_set"]) == ("1", "2")
    assert first["p_holm vs a/y"] == second["p_holm vs a/x"] == "0.5"


def test_a_run_on_part_of_the_items_does_not_change_the_measure(tmp_path):
    runs = [
        store(tmp_path / "whole", task_results("a/x", "wpp")),
        store(tmp_path / "part", on_items(task_results("a/y", "w"), [0], generated=False)),
    ]
    rows = backcheck.compare(runs, output=tmp_path / "all.html")["leaderboard"]
    assert [(row["measure"], row["rank"]) for row in rows] == [("passed", 1), ("passed", None)]


def test_exports_give_the_kind_of_an_error_and_not_its_text(tmp_path):
    detail = "Unscored: the call to a/b failed (InternalServerError: boom)."
    run = store(tmp_path / "run", on_items(quiz_results("a/b", "??"), [0, 1], detail=detail))
    exports = [tmp_path / f"all.{suffix}" for suffix in ("md", "tex", "csv")]
    summary = backcheck.compare(run, output=[*exports, tmp_path / "all.html"], tables=tmp_path / "tables")
    for file in (*exports, *(tmp_path / "tables").iterdir()):
        assert "2 of 2 items are unscored (calls failed)" in file.read_text()
        assert "boom" not in file.read_text()
    assert "boom" in (tmp_path / "all.html").read_text()
    assert "boom" in json.dumps(summary["warnings"])
