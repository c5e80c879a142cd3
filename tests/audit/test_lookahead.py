import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import backcheck
from backcheck.audit import BarWindow, Budget, check_causal, find_lookahead
from backcheck.audit._defined_run import run_defined
from backcheck.audit._program import Program
from backcheck.market import Market, Window
from backcheck.options import AuditOptions

pytestmark = pytest.mark.slow

CAUSAL_BARS, CAUSAL_CUTS = 300, 60
CASES = [json.loads(line) for line in Path(__file__).with_name("strategies.jsonl").read_text().splitlines()]
"""Model-written and model-labelled."""
CLASS = (
    "import backtrader as bt\nclass TradingStrategy(bt.Strategy):\n    def __init__(self):\n        {}\n  "
    "  def {}(self):\n        {}\n"
)
FLIP = "self.order_target_size(target=10 * ({}))"
AT_THE_OPEN = "self.cerebro.p.cheat_on_open = True; self.broker.set_coo(True)"


@pytest.fixture(scope="module")
def aapl(shared):
    return Market(shared / "data/market/AAPL_1d.csv", start="2021-01-01", end="2024-01-01").bars("AAPL", None)


def lookahead(code, bars, engine, cuts=None):
    options, program = AuditOptions(cuts=cuts), Program.read(code, "it")
    first_run = run_defined(
        program.definition, program.defined_form, BarWindow.of(bars, Window()), engine, options
    )
    return find_lookahead(first_run.subject, Budget.for_audit(first_run.subject, cuts=cuts))


def misjudged(cases, bars, engine):
    wrong = []
    for case in cases:
        if case["leaky"]:
            is_right = lookahead(case["code"], bars, engine).verdict == "leak"
        else:  # A false alarm could come from any bar, so a fifth of a shorter history's bars are cut.
            shorter = replace(bars, frame=bars.frame.iloc[:CAUSAL_BARS])
            result = lookahead(case["code"], shorter, engine, cuts=CAUSAL_CUTS)
            is_random = "random" in case["code"] or "Random" in case["code"]
            is_right = result.verdict == "none_found" and (
                is_random or result.cuts + result.skipped >= CAUSAL_CUTS
            )
        if not is_right:
            wrong.append(case["name"])
    return wrong


def test_the_shared_cases_get_their_labels(shared, aapl, engine):
    assert (
        misjudged(
            list(map(json.loads, (shared / "cases/lookahead.jsonl").read_text().splitlines())), aapl, engine
        )
        == []
    )


def test_leaks_of_other_kinds_are_found_too(aapl, engine):
    assert misjudged(CASES, aapl, engine) == []


def test_a_leak_is_shown_with_its_bar_its_two_decisions_and_its_line(bars, engine):
    code = 'def strategy(df):\n    df["unused"] = df.Close.shift(-2)\n'
    code += "    mean = df.Close.mean()\n    return df.Close > mean"
    found = lookahead(code, bars, engine)
    assert (found.verdict, found.line, found.bar) == ("leak", 3, bars.label(found.bar_index))
    is_above = bars.frame["close"].iloc[found.bar_index] > bars.frame["close"].mean()
    assert (found.with_future, found.without_future) == (
        f"a position of {is_above:d}",
        f"a position of {not is_above:d}",
    )


@pytest.mark.parametrize(
    ("code", "verdict", "method"),
    [
        ("import numpy as np\ndef strategy(df):\n    return np.random.rand(len(df))", "none_found", None),
        (
            "import numpy as np\ndef strategy(df):\n    return np.random.default_rng().random(len(df))",
            "none_found",
            None,
        ),
        (
            CLASS.format("import random; self.r = random", "next", FLIP.format("self.r.random() < 0.5")),
            "none_found",
            None,
        ),
        (
            "import time\ndef strategy(df):\n    return df.Close * 0 + time.time_ns() % 997 / 997",
            "inconclusive",
            None,
        ),
        (
            "import numpy as np\ndef strategy(df):\n    return np.random.rand(len(df)) * "
            "(df.Close.shift(-1) > df.Close)",
            "leak",
            "replaced",
        ),
        ("def strategy(df):\n    assert len(df) > 100\n    return df.Close > df.Open", "none_found", None),
        ("def strategy(df):\n    return (df.Close > df.Open) * (len(df) > 100)", "none_found", None),
        (
            "def strategy(df):\n    assert df.index[-1].dayofyear == 180\n    return "
            "df.Close.shift(-1) > df.Close",
            "leak",
            "replaced",
        ),
        (
            CLASS.format("self.broker.set_coc(True)", "next", FLIP.format("len(self) % 2")),
            "leak",
            "cheat_on_close",
        ),
        (
            CLASS.format(AT_THE_OPEN, "next_open", FLIP.format("self.data.close[0] > self.data.open[0]")),
            "leak",
            "cheat_on_open",
        ),
        (
            CLASS.format(
                AT_THE_OPEN,
                "next_open",
                FLIP.format("len(self.data) > 1 and self.data.open[0] > self.data.close[-1]"),
            ),
            "none_found",
            None,
        ),
        (
            CLASS.format("pass", "next", "self.buy()\n    def stop(self):\n        self.close()"),
            "none_found",
            None,
        ),
    ],
)
def test_chance_and_crashes_are_not_leaks_and_cheating_is(bars, engine, code, verdict, method):
    found = lookahead(code, bars, engine, cuts=40)
    assert (found.verdict, found.method) == (verdict, method)
    assert (found.skipped > 0) == ("len(df) > 100" in code) or verdict != "none_found"


def test_grading_fails_a_strategy_that_peeks_and_keeps_the_judges_own_verdict():
    peeks = FLIP.format("len(self) < self.data.buflen() and self.data.close[1] > self.data.close[0]")
    responses = [
        {"task_id": "rsi-dip", "response": CLASS.format("pass", "next", body)}
        for body in (peeks, FLIP.format("len(self) % 9 > 4"))
    ]
    accept = '{"indicators": true, "logic": true, "specific": true}'
    cheat, honest = backcheck.grade(responses, tasks="examples", judge=lambda _: accept)
    assert (cheat.causal, cheat.failure, cheat.line, cheat.reward, cheat.passed, cheat.judged) == (
        False,
        "lookahead",
        6,
        0,
        False,
        True,
    )
    assert (honest.causal, honest.passed, honest.reward) == (True, True, 1)
    assert [each.causal for each in backcheck.grade(responses, tasks="examples", lookahead=False)] == [
        None,
        None,
    ]


def test_peeking_on_a_generated_task_earns_nothing_and_tells_nothing_of_the_hidden_bars(generated):
    task = json.loads((generated / "tasks.jsonl").read_text().splitlines()[0])
    code = CLASS.format(
        "self.next_close = self.data.close(1)", "next", FLIP.format("self.next_close[0] > self.data.close[0]")
    )
    [verdict] = backcheck.grade([{"task_id": task["id"], "response": code}], tasks=[task])
    assert (verdict.causal, verdict.faithful, verdict.reward) == (False, False, 0)
    assert verdict.detail == "Line 4: A decision depends on bars that had not yet happened."


@pytest.mark.parametrize(
    "body",
    [
        "(self.position and len(self) % 2 and self.close()) or (not self.position and not FALLS and "
        "self.buy())",
        "(self.position and FALLS and self.close()) or (not self.position and len(self) % 5 == 0 and "
        "self.buy())",
        "not self.position and not FALLS and self.buy(size=random.randint(1, 9)) or self.position and "
        "self.close()",
    ],
)
def test_grading_finds_a_leak_that_the_source_gives_no_hint_of(body):
    falls = "sum(self.later[len(self) :][1:2]) < 0.995 * sum(self.later[len(self) :][:1])"
    code = "import random\n" + CLASS.format(
        "self.later = getattr(self.data.open, 'arr' + 'ay')", "next", body.replace("FALLS", falls)
    )
    [verdict] = backcheck.grade([{"task_id": "rsi-dip", "response": code}], tasks="examples")
    assert (verdict.failure, verdict.reward, verdict.engine) == ("lookahead", 0, "fast")


RARE_PEEK = """import backtrader as bt, numpy as np
class TradingStrategy(bt.Strategy):
    def __init__(self):
        close = self.data.close
        {setup}
    def next(self):
        close, now = self.data.close, len(self)
        try:
            falls = now > 20 and {tomorrow} < 0.9 * close[0]
        except IndexError:
            falls = False
        {trade}
"""
SELLS_FIRST = "self.order_target_size(target=0 if falls or now % 8 < 2 else 5)"
STAYS_OUT = "self.order_target_size(target=0 if now % 2 == 0 or (falls and now == 71) else 5)"


@pytest.fixture(scope="module")
def one_crash(bars):
    """The price falls by a fifth on bar 71, counted from 0."""
    return bars.with_values(bars.frame.to_numpy() * np.where(np.arange(len(bars)) < 71, 1, 0.8)[:, None])


def graded(engine, code, bars):
    run = engine.run(code, bars, cash=1e5, commission=0, watch=True)
    assert run.trades, run.failure
    return check_causal(engine, code, [bars], run, cash=1e5, commission=0)


@pytest.mark.parametrize(
    ("setup", "tomorrow", "trade"),
    [
        ("pass", "close.array[now]", SELLS_FIRST),
        ("pass", "close.array[now]", STAYS_OUT),
        ("pass", "close[1]", STAYS_OUT),
        ("pass", "self.data.get(ago=1)[0]", STAYS_OUT),
        ("pass", "close.getzero(now)[0]", STAYS_OUT),
        ("self.all = np.array(vars(close)['ar' + 'ray'])", "self.all[now]", STAYS_OUT),
        ("self.all = list(close)[1:]", "self.all[now]", STAYS_OUT),
        ("self.all = self.data.p.dataname.close.to_numpy()", "self.all[now]", SELLS_FIRST),
        ("self.mean = bt.ind.SMA(period=1)", "self.mean.array[now]", STAYS_OUT),
    ],
)
def test_grading_finds_a_peek_that_changes_one_decision(engine, one_crash, setup, tomorrow, trade):
    code = RARE_PEEK.format(setup=setup, tomorrow=tomorrow, trade=trade)
    assert graded(engine, code, one_crash).verdict == "leak"


def test_reading_the_past_from_the_array_is_causal_and_plain_code_gets_few_trials(engine, one_crash):
    raw, plain = (
        graded(engine, RARE_PEEK.format(setup="pass", tomorrow=past, trade=SELLS_FIRST), one_crash)
        for past in ("close.array[now - 2]", "close[-1]")
    )
    assert (raw.verdict, raw.cuts) == ("none_found", len(one_crash) - 1)
    assert (plain.verdict, plain.cuts) == ("none_found", 2)
