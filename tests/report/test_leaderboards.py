import csv
import json
import tarfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stored_runs import quiz_results, store, task_results

import backcheck
from backcheck.benchmark.cells import percent, rate_cell, score_text
from backcheck.stats.rates import rate


def table(folder, name):
    with (folder / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("family", ["codegen", "portfolio", "research", "quiz"])
def test_an_entrant_that_timed_out_has_bounds_and_no_rank(family, tmp_path, command):
    def results(model, answers):
        return quiz_results(model, answers) if family == "quiz" else task_results(model, answers, family)

    run = store(tmp_path / "run", results("a/slow", "ppp??????"), results("a/sound", "ppppppppw"))
    files = [tmp_path / f"all.{suffix}" for suffix in ("html", "md", "tex")]
    sound, slow = backcheck.compare(run, output=files)["leaderboard"]
    assert (sound["label"], sound["rank"], sound["value"]) == ("a/sound", 1, pytest.approx(8 / 9))
    assert (slow["rank"], slow["value"], slow["at_least"], slow["at_most"]) == (
        None,
        None,
        pytest.approx(1 / 3),
        1,
    )
    bounds = "0.33\u20131.00" if family == "research" else "33\u2013100%"
    for text in (command("report", run)[1], *(file.read_text() for file in files)):
        assert bounds in text.replace(r"\textendash{}", "\u2013").replace("\\%", "%")
        assert "6 of 9 unscored" in text


@pytest.mark.parametrize(("unscored", "rank"), [(5, 1), (6, None)])
def test_the_limit_is_five_in_a_hundred(unscored, rank, tmp_path):
    run = store(tmp_path, quiz_results("a/b", "?" * unscored + "p" * (100 - unscored)))
    assert backcheck.compare(run)["leaderboard"][0]["rank"] == rank


def test_an_entrant_with_some_of_the_items_has_no_rank(tmp_path):
    alone = store(tmp_path / "alone", task_results("a/few", "pp"), item_counts={"codegen": 6})
    [row] = backcheck.compare(alone, tables=tmp_path / "tables")["leaderboard"]
    assert (row["rank"], row["value"], row["items_asked"], row["items_offered"]) == (None, 1, 2, 6)
    assert table(tmp_path / "tables", "codegen-stages")[0]["remarks"] == "only 2 of 6 items"

    runs = [
        store(tmp_path / "a", task_results("a/few", "pp")),
        store(tmp_path / "b", task_results("a/all", "ppw")),
    ]
    rows = backcheck.compare(runs)["leaderboard"]
    assert [(row["label"], row["rank"]) for row in rows] == [("a/all", 1), ("a/few", None)]


def test_baselines_change_no_corrected_p_value_between_models(tmp_path):
    models = [
        quiz_results("a/good", "p" * 8),
        quiz_results("a/fair", "pp" + "w" * 6),
        quiz_results("a/bad", "w" * 8),
    ]
    baselines = [quiz_results(f"baseline/{name}", "w" * 8) for name in "abcd"]
    for name, entrants in (("without", models), ("with", models + baselines)):
        pairs = backcheck.compare(store(tmp_path / name, *entrants))["pairs"]
        corrected = [pair["p_holm"] for pair in pairs if not pair["baselines"]]
        assert corrected == pytest.approx([2 * 2 / 2**6, 3 * 2 / 2**8, 2 / 2**2])


def test_unused_tools_give_no_pair_in_any_family(tmp_path):
    run = store(tmp_path, task_results("a/b", "pw"), task_results("a/b", "pp", mode="tools"))
    summary = backcheck.compare(run)
    assert summary["pairs"] == []
    assert summary["warnings"] == ["a/b never called a tool, so no gain from tools is reported."]


@given(st.integers(2, 3000), st.booleans())
def test_no_figure_is_rounded_to_all_or_nothing(count, is_high):
    mean = rate([is_high] * (count - 1) + [not is_high])
    cell = rate_cell(mean)
    assert all(0 < float(text) < 100 for text in (cell.text.removesuffix("%"), *cell.detail.split("\u2013")))
    assert 0 < float(score_text(mean.value)) < 1
    assert (percent(0), percent(1)) == ("0%", "100%")


def test_the_quiz_has_the_tables_of_backtrader_bench(tmp_path):
    with_tools = quiz_results("a/b", "pppp", "pppw", mode="tools", programs=2)
    run = store(tmp_path / "run", quiz_results("a/b", "pwww", "pwpw"), with_tools, epochs=2)
    backcheck.compare(run, tables=tmp_path)
    tiers = [
        (row["label"], row["By tier: Easy"], row["By tier: Hard"]) for row in table(tmp_path, "quiz-accuracy")
    ]
    assert tiers == [("a/b with tools", "1.0", "0.75"), ("a/b", "0.75", "0.0")]
    [gain] = table(tmp_path, "quiz-tool-gain")
    assert (gain["Without tools"], gain["With tools"], gain["Gain"]) == ("0.375", "0.875", "0.5")
    runs = table(tmp_path, "quiz-runs")[0]
    assert float(runs["Accuracy over runs: SD"]) == pytest.approx(25 / 2**0.5)
    effort = [float(runs[f"For a question: {name}"]) for name in ("Seconds", "Tokens out", "Tool calls")]
    assert effort == [5, 15, 2]


def test_codegen_has_the_tables_of_quantcode_bench(tmp_path):
    run = store(tmp_path / "run", task_results("a/b", ["p", "sp", "nw", "s?"]), turns=2)
    [standing] = backcheck.compare(run, tables=tmp_path)["models"]
    assert standing["first_turn_failures"] == {"syntax_error": 2, "no_orders": 1}
    [turns] = table(tmp_path, "codegen-turns")
    stages = ("Compiles", "Runs", "Trades", "Faithful")
    assert [float(turns[f"First turn: {stage}"]) for stage in stages] == [0.5, 0.5, 0.25, 0.25]
    assert [turns[f"Last turn: Faithful{end}"] for end in ("", " (at least)", " (at most)")] == [
        "",
        "0.5",
        "0.75",
    ]
    easy, hard = table(tmp_path, "codegen-by-difficulty")
    assert (easy["First turn: Trades"], easy["Last turn: Trades"], hard["First turn: Compiles"]) == (
        "0.5",
        "1.0",
        "0.0",
    )
    failures = {(row["Source"], row["Turn"]): row for row in table(tmp_path, "codegen-failures-by-source")}
    assert [failures["github", turn]["Syntax error"] for turn in ("first", "last")] == ["1.0", "0.0"]
    assert [failures["reddit", turn]["Replies"] for turn in ("first", "last")] == ["3", "2"]


def test_concordance_keeps_its_scores_apart_and_marks_leaks_in_every_export(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "release_1/folders.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    file = tmp_path / "runs/generated/results.jsonl"
    results = [json.loads(line) for line in file.read_text().splitlines()]
    leaking, honest = (
        row["measured"] for row in results if row["suite"] == "concordance" and row["judgements"]
    )
    leaking["lookahead"]["verdict"], leaking["metrics"]["sharpe"] = "leak", 9
    honest["lookahead"]["verdict"], honest["metrics"]["sharpe"] = "none_found", 1
    file.write_text("".join(json.dumps(row) + "\n" for row in results))

    files = [tmp_path / f"all.{suffix}" for suffix in ("html", "md", "tex", "csv")]
    summary = backcheck.compare(file.parent, output=files, tables=tmp_path / "tables")
    model, *baselines = (row for row in table(tmp_path, "all") if row["suite"] == "concordance")
    assert {(row["rank"], row["value"]) for row in (model, *baselines)} == {("", "")}
    assert (model["sharpe"], model["leak_free_sharpe"], model["runtime_leaks"]) == ("5.0", "1.0", "1")
    assert {pair["stage"] for pair in summary["pairs"] if pair["suite"] == "concordance"} == {
        "do_real",
        "say_result",
    }
    assert all("5.000*" in file.read_text().replace("\\*", "*").replace("{*}", "*") for file in files[:3])
    assert (
        table(tmp_path / "tables", "concordance-judges")[0]["Say\u2192do: Judge 1"] == model["say_do"] != ""
    )
