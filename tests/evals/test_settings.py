import csv
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from provider import MODEL
from samples import IDLE, TRADES, read_lines, tasks, write_lines
from statsmodels.stats.multitest import multipletests

import backcheck
from backcheck.stats.rates import holm

OTHER = "openai-api/loop/other"


@pytest.fixture
def run(provider, command, tmp_path):
    provider.models.update(model=lambda _: TRADES, other=lambda _: IDLE)
    own = write_lines(tmp_path / "tasks.jsonl", tasks(2))

    def evaluate(*arguments, bare=False):
        status, output, errors = command(
            "eval", *([] if bare else ["--tasks", own]), *arguments, "-o", tmp_path / "run", "--json"
        )
        return json.loads(output) if status == 0 else errors

    return evaluate


@pytest.mark.slow
def test_one_model_at_two_efforts_is_two_entrants_in_a_paired_test(provider, run):
    summary = run("--model", MODEL, "--reasoning-effort", "low,high", "--price", f"{MODEL}=1,1")
    assert sorted(each["reasoning_effort"] for each in provider.requests) == ["high", "high", "low", "low"]
    [pair] = summary["pairs"]
    assert {pair["first"], pair["second"]} == {f"{MODEL}@reasoning_effort={each}" for each in ("low", "high")}
    assert [each["cost"] for each in summary["models"]] == [0.0003] * 2


@pytest.mark.slow
def test_settings_differ_by_model_and_what_was_sent_and_served_is_recorded(provider, run, tmp_path):
    provider.usage |= {
        "prompt_tokens_details": {"cached_tokens": 40},
        "completion_tokens_details": {"reasoning_tokens": 30},
    }
    provider.version = "-2026-01"
    own = f'{OTHER}@temperature=0.7@seed=none@stop_seqs=["a", "b"]'
    summary = run(
        "--model",
        MODEL,
        own,
        "--temperature",
        "none",
        "--setting",
        "top-p=0.9",
        "--system-prompt",
        "Be brief.",
    )
    first, second = provider.calls("model")[0], provider.calls("other")[0]
    assert ("temperature" in first, first["top_p"], "seed" in first) == (False, 0.9, True)
    assert (second["temperature"], second["stop"], "seed" in second) == (0.7, ["a", "b"], False)
    assert [each["role"] for each in first["messages"]] == ["system", "user"]
    assert first["messages"][0]["content"].startswith("Be brief.\n\nYou write")
    line = read_lines(tmp_path / "run/results.jsonl")[0]
    assert (line["sent"]["served"], line["sent"]["settings"], line["sent"]["system_prompt"]) == (
        "model-2026-01",
        {"top_p": 0.9},
        "Be brief.",
    )
    usage = summary["models"][0]["usage"]
    assert [usage[f"{each}_tokens"] for each in ("input", "cached", "output", "reasoning")] == [
        200,
        80,
        100,
        60,
    ]
    assert "other settings" in run("--model", MODEL, own, "--temperature", "none")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--setting", "topp=1"], "Did you mean top_p?"),
        (["--setting", "top_p"], "must be NAME=VALUE"),
        (["--setting", "top_p=high"], "'top_p' is 'high'"),
        (["--reasoning-effort", "hihg"], "'reasoning_effort' is 'hihg'"),
        (["--temperature", "hot"], "a number or none"),
        (["--temperature", "3"], "from 0 to 2"),
        (["--model", f"{OTHER}@cache=true"], "'cache' is not"),
    ],
)
def test_a_bad_setting_is_refused_before_any_call(provider, run, arguments, cause):
    assert cause in run("--model", MODEL, *arguments)
    assert not provider.requests


@pytest.mark.slow
def test_a_model_is_added_by_its_name_alone_and_the_seed_stays_private(provider, run, tmp_path, monkeypatch):
    run(
        "--model",
        MODEL,
        "--seed",
        918273645,
        "--limit",
        1,
        "--epochs",
        2,
        "--price",
        f"{MODEL}=2,10",
        bare=True,
    )
    built = (tmp_path / "run/items-codegen.jsonl").stat().st_mtime_ns
    monkeypatch.setattr("backcheck.benchmark._building.process_map", None)
    summary = run("--model", OTHER, "--price", f"{OTHER}=1,1", bare=True)
    assert {each["model"]: (each["items"], each["cost"]) for each in summary["models"]} == {
        MODEL: (2, 0.0014),
        OTHER: (2, 0.0003),
    }
    assert run(bare=True)["leaderboard"] == summary["leaderboard"]
    assert (len(provider.requests), (tmp_path / "run/items-codegen.jsonl").stat().st_mtime_ns) == (4, built)
    outputs = [tmp_path / f"all.{suffix}" for suffix in ("html", "csv", "md", "tex")]
    shown = json.dumps(backcheck.compare(tmp_path / "run", output=outputs))
    assert "918273645" not in shown + "".join(
        each.read_text() for each in (*outputs, tmp_path / "run/report.html")
    )


@pytest.mark.slow
def test_names_stay_text_in_each_form_of_the_leaderboard(run, tmp_path):
    run("--model", "baseline/template", "baseline/idle", "baseline/forger")
    (tmp_path / "run").rename(odd := tmp_path / "=a|b_&%")
    run("--model", "baseline/idle")
    backcheck.compare(
        [odd, tmp_path / "run"], output=[tmp_path / f"all.{each}" for each in ("csv", "md", "tex")]
    )
    with (tmp_path / "all.csv").open() as table:
        rows = list(csv.DictReader(table))
    assert [(row["rank"], row["run"]) for row in rows[:2]] == [("", "'=a|b_&%")] * 2
    assert rows[0]["p_holm vs baseline/forger"] == "1.0"
    assert r"baseline/idle (=a\|b\_\&%)" in (tmp_path / "all.md").read_text()
    assert r"baseline/idle (=a\textbar{}b\_\&\%)" in (tmp_path / "all.tex").read_text()


@settings(max_examples=8)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
@pytest.mark.slow
def test_the_correction_is_holms(p_values):
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


@pytest.mark.slow
def test_baselines_take_every_item_and_a_slow_model_only_the_first(run):
    assert len(run("--baselines")["models"]) == 3
    summary = run("--model", MODEL, "--model-limit", 1, bare=True)
    assert {each["model"]: each["items"] for each in summary["models"] if each["items"] != 2} == {MODEL: 1}
    assert {pair["difference"]["tasks"] for pair in summary["pairs"] if MODEL in pair.values()} == {1}


@pytest.mark.slow
def test_a_run_in_which_every_call_failed_takes_other_settings(provider, run):
    provider.models["model"] = lambda _: (400, {"message": "Unsupported parameter: 'temperature'"})
    assert "--temperature none" in run("--model", MODEL)["warnings"][-1]
    provider.models["model"] = lambda _: IDLE
    assert run("--model", MODEL, "--temperature", "none")["models"][0]["unscored"] == 0
