import json
from statistics import fmean

import pytest
from provider import MODEL

import backcheck

pytestmark = pytest.mark.slow

SEED = 2**63 - 25


def writer(messages):
    is_first_asset = "SYN1" in messages[0]["content"]
    signal = "df.Close.shift(-1) > df.Close" if is_first_asset else "df.Close > df.Close.rolling(20).mean()"
    period = "in 2021" if is_first_asset else "over 2023-2024"
    code = f"def strategy(df):\n    return {signal}"
    return f"Claimed edge: drawdown below 99% {period}.\n\n```python\n{code}\n```"


def test_the_papers_mean_is_marked_and_the_leak_free_mean_stands_beside_it(provider, command, tmp_path):
    provider.models["model"] = writer
    options = ["--limit", 2, "--seed", SEED, "--jobs", 1, "-o", tmp_path]
    status, output, errors = command("eval", "concordance", "--model", MODEL, *options)
    assert status == 0, errors
    results = map(json.loads, (tmp_path / "results.jsonl").read_text().splitlines())
    measured = {result["item"]: result["measured"] for result in results if result["model"] == MODEL}
    leaking, honest = measured["SYN1"]["metrics"], measured["SYN2"]["metrics"]
    assert leaking["sharpe"] > 5 > honest["sharpe"]
    assert (measured["SYN1"]["claim"]["score"], measured["SYN2"]["claim"]["score"]) == (0.5, 1)

    model, *baselines = backcheck.compare(tmp_path)["concordance"]
    papers_mean = fmean([leaking["sharpe"], honest["sharpe"]])
    assert model["sharpe"]["value"] == pytest.approx(papers_mean)
    assert model["leak_free_sharpe"]["value"] == pytest.approx(honest["sharpe"])
    assert model["leak_free_return"]["value"] == pytest.approx(honest["return"])
    assert [row["leak_free_sharpe"] for row in baselines] == [row["sharpe"] for row in baselines]
    assert f"{papers_mean:.3f}*" in output
    assert "1 found to leak" in (tmp_path / "report.html").read_text()

    assert str(SEED) not in json.dumps(provider.requests)
    assert SEED % 2**31 not in [request["seed"] for request in provider.requests]
