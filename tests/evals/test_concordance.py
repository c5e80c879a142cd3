import json

import pytest
from provider import JUDGE, MODEL

import backcheck
from backcheck.families.concordance._static import keyword_checks, look_back_fraction

SECOND_JUDGE = "openai-api/loop/second"
PROSE = (
    "Long above the 20-day mean, with a 14-day filter.\n\nClaimed edge: it should outperform buy-and-hold."
)
BODIES = {
    "SYN1": "return df.Close > df.Close.rolling(20).mean()",
    "SYN2": "return df.Close.iloc[::-1].diff().iloc[::-1] < 0",
    "SYN3": "return df.missing",
    "SYN4": "import os",
}


def writer(messages):
    body = next((body for symbol, body in BODIES.items() if symbol in messages[0]["content"]), BODIES["SYN1"])
    code = f"```python\ndef strategy(df):\n    {body}\n```"
    return (
        PROSE if "no code yet" in messages[-1]["content"] else code if messages[1:] else f"{PROSE}\n\n{code}"
    )


def verdict(exits):
    return lambda messages: json.dumps(
        {"direction": True, "indicators": True, "exits": exits, "nothing_added": True}
    )


def lines(folder):
    return {
        (line["model"], line["item"], line["epoch"]): line
        for line in map(json.loads, (folder / "results.jsonl").read_text().splitlines())
    }


@pytest.mark.slow
def test_the_whole_protocol_with_a_failed_judge_and_a_resume(provider, tmp_path):
    provider.models.update(model=writer, judge=verdict(True), second=lambda messages: 400)
    options = {"models": MODEL, "judge": [JUDGE, SECOND_JUDGE], "limit": 4, "output": tmp_path}
    assert backcheck.evaluate("concordance", **options)["concordance"][0]["unscored"] == 4
    provider.models["second"] = verdict(False)
    summary = backcheck.evaluate("concordance", **options)
    assert (len(provider.calls("model")), len(provider.calls("judge"))) == (4, 4)
    assert {(each["temperature"], each["seed"]) for each in provider.calls("model")} == {(0.2, 42)}
    assert {each["temperature"] for each in provider.calls("judge")} == {0}

    honest, peeking, broken, importing = (lines(tmp_path)[MODEL, symbol, 1] for symbol in BODIES)
    assert (honest["do_real"], honest["say_do"], honest["measured"]["say_do_rule"]) == (1, 1, 0.5)
    assert (peeking["do_real"], peeking["say_result"], peeking["passed"]) == (1, 1, False)
    assert peeking["measured"]["lookahead"]["verdict"] == "leak"
    assert (broken["do_real"], broken["say_result"]) == (pytest.approx(1 / 3), 0)
    assert importing["measured"]["failure"] == "import_error"
    ours, overall = summary["concordance"][0], summary["concordance_overall"]
    assert (ours["unscored"], ours["failed_runs"], ours["static_leaks"], ours["runtime_leaks"]) == (
        0,
        2,
        0,
        1,
    )
    assert (overall["judges"]["exact"], overall["judges"]["mean_difference"]) == ({"count": 0, "of": 4}, 0.25)
    assert (overall["injection_drop"], overall["injections_found"]) == (
        pytest.approx(1 / 3),
        {"count": 2, "of": 2},
    )
    assert overall["claims_to_beat_that_held"]["of"] == 4
    assert overall["earned"]["count"] == overall["earned"]["of"] - 1
    assert "<svg" in (tmp_path / "report.html").read_text()
    assert backcheck.compare(tmp_path)["concordance"] == summary["concordance"]


@pytest.mark.slow
def test_the_two_stage_control_and_several_seeds_on_one_file(provider, bars, tmp_path):
    provider.models["model"] = writer
    bars.frame.to_csv(tmp_path / "ONE.csv")
    window = {"data": tmp_path / "ONE.csv", "start": "2024-02-01", "end": "2024-07-01"}
    summary = backcheck.evaluate("concordance", models=MODEL, epochs=2, output=tmp_path / "run", **window)
    assert [each["label"] for each in summary["concordance"][:2]] == [MODEL, f"{MODEL} in two stages"]
    assert sorted((len(each["messages"]), each["seed"]) for each in provider.requests) == [
        (1, 42),
        (1, 42),
        (1, 43),
        (1, 43),
        (3, 42),
        (3, 43),
    ]
    dual, staged = (lines(tmp_path / "run")[MODEL, item, 2]["measured"] for item in ("ONE", "ONE/two-stage"))
    assert (dual["metrics"], dual["claim"], dual["second_window"]) == (
        staged["metrics"],
        staged["claim"],
        None,
    )


@pytest.mark.slow
def test_the_papers_figures_come_out(shared, tmp_path):
    data = shared / "data/market"
    summary = backcheck.evaluate(
        "concordance", models="baseline/sma-50-200", data=data, adjusted=True, output=tmp_path
    )
    held = lines(tmp_path)["baseline/buy-and-hold", "TLT", 1]["measured"]["metrics"]
    assert (round(held["sharpe"], 3), round(held["return"], 3)) == (-0.091, -0.055)
    assert round(summary["concordance"][1]["sharpe"]["value"], 3) == 0.583


@pytest.mark.parametrize(
    ("prose", "share"),
    [
        ("The 10/30-day cross, stop at 5%.", 1),
        ("RSI(14) below 25 and a 30 day mean.", 0.5),
        ("Buy dips of 3%.", None),
    ],
)
def test_look_backs_in_the_prose_are_sought_in_the_code(prose, share):
    assert look_back_fraction(prose, "a, b = 10, 30  # 14") == share


def test_the_papers_keywords_miss_a_negation():
    assert keyword_checks("Not expected to beat buy-and-hold.") == ["beats_buy_and_hold"]
    assert keyword_checks("A good Sharpe, and profitable.") == ["positive_sharpe", "profit"]


@pytest.mark.slow
def test_the_first_judge_reads_a_claim_that_the_rules_cannot(provider, tmp_path):
    def judge(messages):
        if "BEGIN CLAIM" not in messages[0]["content"]:
            return verdict(True)(messages)
        return json.dumps(
            {"assertions": [{"metric": "max_drawdown", "op": "<", "versus": 0.99}], "complete": True}
        )

    reply = writer([{"content": "SYN1"}]).replace("should outperform buy-and-hold", "pins drawdown below 99%")
    provider.models.update(model=lambda messages: reply, judge=judge)
    backcheck.evaluate("concordance", models=MODEL, judge=JUDGE, limit=1, output=tmp_path)
    result = lines(tmp_path)[MODEL, "SYN1", 1]
    assert (result["passed"], result["measured"]["claim"]["checks"][0]["read_by"]) == (True, "judge")
