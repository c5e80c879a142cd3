import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from provider import JUDGE
from scripts import vectorised

import backcheck
from backcheck.audit.experiments._lab import Experiment, Remark
from backcheck.audit.experiments._list import EXPERIMENTS

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples/weekly_trend.py"
REPLY = """Half a position above the <b>20-day</b> mean.

**Claimed edge:** lower volatility than buy-and-hold, and a Sharpe ratio above 9.

```python
def strategy(df):
    mean = df["Close"].rolling(20).mean()  # </pre><script>
    return 0.5 * (df["Close"] > mean)
```
"""


def names(audit):
    return {finding["name"]: finding for finding in audit["findings"]}


def test_the_shipped_example_is_caught(command, tmp_path):
    status, output, _ = command("audit", EXAMPLE, "--start", "2023-01-01", "--html", tmp_path / "audit.html")
    assert status == 1
    assert 'Line 8: weekly = df["Close"].resample(' in output
    assert "only with look-ahead" in output
    page = (tmp_path / "audit.html").read_text()
    assert all(title in page for title in ("<svg", "Price and trades", "Drawdown", "<mark>    weekly"))


def test_a_whole_reply_is_read_judged_and_scored_on_its_window_alone(command, provider, bars, tmp_path):
    verdict = {
        "direction": True,
        "indicators": True,
        "exits": False,
        "nothing_added": True,
        "reason": "No exit.",
    }
    provider.models["judge"] = lambda messages: json.dumps(verdict)
    (tmp_path / "reply.md").write_text(REPLY)
    bars.frame.to_csv(tmp_path / "bars.csv")
    status, output, _ = command(
        "audit",
        tmp_path / "reply.md",
        "--data",
        tmp_path / "bars.csv",
        "--start",
        "2024-03-01",
        "--judge",
        JUDGE,
        "--trials",
        50,
        "--cuts",
        200,
        "--json",
        "--html",
        tmp_path / "audit.html",
    )
    audit, close = json.loads(output), bars.frame["close"]
    returns = (0.5 * (close > close.rolling(20).mean()).shift(1, fill_value=False) * close.pct_change())[
        "2024-03-01":
    ]
    assert audit["metrics"]["return"] == pytest.approx((1 + returns).prod() - 1)
    assert audit["buy_and_hold"]["return"] == pytest.approx(close.iloc[-1] / close["2024-02-29"] - 1)
    assert audit["claim"]["assertions"] == [
        {"metric": "volatility", "op": "<", "versus": "buy_and_hold"},
        {"metric": "sharpe", "op": ">", "versus": 9},
    ]
    assert [check["holds"] for check in audit["claim"]["checks"]] == [True, False]
    assert (status, audit["claim"]["score"], audit["prose"]["score"]) == (1, 0, 0.75)
    assert (audit["lookahead"]["verdict"], audit["lookahead"]["cuts"]) == ("none_found", len(bars) - 1)
    assert {"prose_differs", "deflated_sharpe"} <= set(names(audit))
    assert "<script>" not in (tmp_path / "audit.html").read_text()


def test_a_sound_strategy_with_no_claim_has_status_0(command, tmp_path):
    (tmp_path / "s.py").write_text("def strategy(df):\n    return df.Close > df.Open\n")
    assert command("audit", tmp_path / "s.py", "--cuts", 5)[0] == 0


def test_staying_flat_in_a_falling_market_is_not_winning(bars, tmp_path):
    bars.frame.assign(
        **dict.fromkeys(["open", "high", "low", "close"], range(500, 500 - len(bars), -1))
    ).to_csv(tmp_path / "b.csv")
    audit = backcheck.audit_file(
        text="def strategy(df):\n    return df.Close * 0", data=tmp_path / "b.csv", claim="Beats B&H.", cuts=3
    )
    assert (audit["claim"]["score"], audit["traded"], audit["robustness"]) == (0, False, None)
    assert "never_in_position" in names(audit)


def test_rejected_orders_are_told():
    code = "import backtrader as bt\nclass S(bt.Strategy):\n    def next(self):\n        self.buy(size=400)"
    audit = backcheck.audit_file(text=code, cuts=3)
    assert audit["rejected_orders"] > 1000
    assert names(audit)["orders_rejected"]["line"] == 4


@pytest.mark.parametrize(
    ("body", "name", "line"),
    [
        ("return df['close']", "runtime_error", 5),
        ("return (", "syntax_error", 5),
        ("return None", "invalid_signal", None),
        ("return [1, 0]", "invalid_signal", None),
        ("return df.Close / 0", "invalid_signal", None),
        ("import talib", "import_error", 5),
    ],
)
def test_a_strategy_that_does_not_run_is_a_finding_with_its_line_in_the_file(body, name, line):
    audit = backcheck.audit_file(text=f"Prose.\n\n```python\ndef strategy(df):\n    {body}\n```")
    assert (audit["ran"], audit["metrics"], audit["lookahead"]["verdict"]) == (False, None, "inconclusive")
    assert names(audit)[name]["line"] == line


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([EXAMPLE.parents[1] / "LICENSE"], "neither a function"),
        (["missing.py"], "Cannot read"),
        ([EXAMPLE, "--commission", 10], "a fraction"),
        ([EXAMPLE, "--html", EXAMPLE], "also an input"),
    ],
)
def test_bad_input_is_refused(command, arguments, message):
    status, _, errors = command("audit", *arguments)
    assert status == 2
    assert message in errors


def test_the_judge_reads_a_claim_that_the_rules_cannot(provider):
    reading = {"assertions": [{"metric": "max_drawdown", "op": "<", "versus": 0.0001}], "complete": True}
    provider.models["judge"] = lambda messages: json.dumps(reading)
    options = {"claim": "A stop pins the drawdown below 0.01%.", "cuts": 3}
    code = "def strategy(df):\n    return df.Close > df.Close.rolling(20).mean()"
    alone, judged = (backcheck.audit_file(text=code, judge=judge, **options) for judge in (None, JUDGE))
    assert (alone["claim"]["score"], judged["claim"]["score"]) == (0.5, 0)
    assert "claim_unread" in names(alone)
    assert "as the judge reads it" in names(judged)["claim_fails"]["message"]


FORMS = {
    "script": vectorised(),
    "class": "import backtrader as bt\nclass S(bt.Strategy):\n    def next(self):\n"
    "        self.order_target_size(target=100 * (len(self) % 40 < 20))",
    "function": "def strategy(df):\n    return df.Close > df.Close.rolling(20).mean()",
}


def audit_form(audit, form, **options):
    return audit(FORMS[form], **options) if form == "script" else audit(FORMS[form], symbol="AAA", **options)


@pytest.mark.parametrize("form", FORMS)
def test_an_experiment_that_is_added_in_one_file_runs_for_every_form(audit, monkeypatch, form):
    def flatten_prices(lab):
        factors = [
            np.append(50 / asset.values[:, :4], np.ones((len(asset.values), 1)), 1)
            for asset in lab.panel.assets
        ]
        earned = lab.observe(lab.panel.altered(factors)).over(0, len(lab.panel))
        lab.remarks["flat"] = Remark("note", f"On flat prices it earns {earned:z.1%}.")

    flat_prices = Experiment("flat prices", lambda lab: lab.scoring is not None, flatten_prices)
    monkeypatch.setattr("backcheck.audit._examination.EXPERIMENTS", [EXPERIMENTS[0], flat_prices])
    result = audit_form(audit, form)
    assert (result.form, result.metrics.total_return != 0) == (form, True)
    assert [finding.message for finding in result.findings if finding.name == "flat"] == [
        "On flat prices it earns 0.0%."
    ]


@pytest.mark.parametrize("form", FORMS)
def test_an_audit_that_runs_out_of_time_is_inconclusive_and_approves_nothing(audit, monkeypatch, form):
    def use_up_the_time(lab):
        lab.work.limit = 0

    slow = Experiment("slow", lambda lab: True, use_up_the_time)
    monkeypatch.setattr("backcheck.audit._examination.EXPERIMENTS", [slow, *EXPERIMENTS])
    result = audit_form(audit, form, claim="A drawdown below 99%.")
    assert (result.verdict, result.lookahead.verdict, result.has_problem) == (
        "inconclusive",
        "inconclusive",
        True,
    )
    assert "The time ran out" in result.summary
    assert {"other futures" if form == "script" else "cuts", "markets with no edge"} <= set(result.untested)
    assert result.claim.score == 1
    assert {finding.name for finding in result.findings if finding.level == "ok"} <= {
        "trades",
        "served",
        "equity",
    }


@pytest.mark.parametrize(
    ("code", "held"),
    [
        ("def strategy(df):\n    assert df.Close.max() == 100\n    return df.Close * 0 + 1", 1),
        ("def strategy(df):\n    return df.Close * 0 - 0.5", -0.5),
        (FORMS["class"].replace("100 * (len(self) % 40 < 20)", "500"), 0.5),
    ],
)
def test_a_class_or_function_and_its_buy_and_hold_earn_the_dividends(audit, tmp_path, code, held):
    days = pd.bdate_range("2024-01-01", periods=30, name="Date")
    close = np.where(np.arange(30) < 10, 100, 98.0)  # A dividend of 2 is all that moves the price.
    columns = dict.fromkeys(["Open", "High", "Low", "Close"], close) | {"Adj Close": 98, "Volume": 1e6}
    pd.DataFrame(columns, days).to_csv(tmp_path / "X.csv")
    result = audit(code, data=str(tmp_path / "X.csv"), cuts=2)
    assert result.metrics.exposure > 0.9
    assert result.metrics.total_return == pytest.approx(0, abs=1e-12), f"Without the dividend: {-0.02 * held}"
    assert result.buy_and_hold.total_return == pytest.approx(0, abs=1e-12)


def test_a_fault_names_its_file(audit, tmp_path):
    (path := tmp_path / "peek.py").write_text("def strategy(df):\n    return df.Close > df.Close.mean()")
    [fault] = audit(path.read_text(), path.name, path, symbol="AAA", cuts=5).faults
    assert (fault.kind, fault.file, fault.line) == ("lookahead", "peek.py", 2)
