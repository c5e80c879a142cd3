import asyncio
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scripts
from mcp import Client, StdioServerParameters
from scripts import BARS, TOTAL, finding, vectorised

import backcheck
from backcheck.audit._program import Code, Program
from backcheck.audit._script_run import run_script
from backcheck.engine import Project, WholeScript
from backcheck.market import Market
from backcheck.options import AuditOptions

pytestmark = pytest.mark.slow

RULE = "signal = (df.Close > df.Close.rolling(20).mean()) * 1.0\n"
EARNED = "returns = signal.shift(1) * df.Close.pct_change()\n"


@pytest.fixture(scope="module")
def frame(prices):
    return pd.read_csv(prices / "AAA_1d.csv", index_col=0, parse_dates=True)


@pytest.fixture(scope="module")
def total(frame):
    return (1 + (frame.Close > frame.Close.rolling(20).mean()).shift(1) * frame.Close.pct_change()).prod() - 1


@pytest.fixture
def first_run(auditor, prices):
    """Find and score a script's result, without the experiments."""

    def run(code, equity=None, data=prices, path=None, **options):
        script = WholeScript(
            auditor.engine, code, Market(str(data)), equity=equity, project=Project.of(path), **options
        )
        return run_script(Code(code), script, AuditOptions(equity=equity))

    return run


def notebook(*cells):
    return json.dumps(
        {
            "cells": [
                {"cell_type": "markdown", "source": "Hi"},
                *({"cell_type": "code", "source": each} for each in cells),
            ]
        }
    )


def test_a_notebooks_lines_count_through_its_code_cells(audit):
    cells = [
        "%matplotlib inline\n!pip install x\n" + BARS.strip(),
        RULE + "returns = signal * df.Close.pct_change()",
    ]
    found = audit(notebook(*cells, "(1 + returns).prod() - 1"), "a.ipynb")
    assert [(each.kind, each.line) for each in found.faults] == [("same_bar", 6)]


def test_a_reply_in_steps_is_one_script_with_the_replys_own_lines(audit):
    steps = [BARS, "df['Close'] = df['Close'].round(6)\n" + RULE, EARNED.replace(".shift(1)", "") + TOTAL]
    reply = "Install:\n```\npip install yfinance\n```\n" + "".join(
        f"Next:\n```python\n{each}```\n" for each in steps
    )
    [fault] = audit(reply, "reply.md").faults
    assert reply.split("\n")[fault.line - 1].startswith("returns =")


def test_of_two_whole_scripts_in_a_reply_the_last_counts():
    reply = "".join(
        f"```python\n{each}```\n" for each in (vectorised(held="signal"), vectorised(), "print(df)\n")
    )
    assert Program.read(reply, "reply.md").script.text == vectorised().strip()


@pytest.mark.parametrize(
    ("name", "save", "read"),
    [
        (
            "x.csv",
            lambda df, path: df.to_csv(path),
            "pd.read_csv(r'C:\\Users\\me\\x.csv', index_col=0, parse_dates=True)",
        ),
        (
            "x.csv",
            lambda df, path: df[::-1].to_csv(path, sep=";", decimal=","),
            "pd.read_csv('x.csv', sep=';', decimal=',', index_col=0, parse_dates=True)[::-1]",
        ),
        (
            "x.csv",
            lambda df, path: df.to_csv(path),
            "pd.DataFrame({'Close': np.loadtxt('x.csv', delimiter=',', skiprows=1, usecols=4)})",
        ),
        ("x.parquet", lambda df, path: df.to_parquet(path), "pd.read_parquet('/data/x.parquet')"),
        ("x.xlsx", lambda df, path: df.to_excel(path), "pd.read_excel('x.xlsx', index_col=0)"),
    ],
)
def test_altered_prices_reach_any_reader_in_the_files_own_layout(audit, frame, tmp_path, name, save, read):
    save(frame[:200], tmp_path / name)
    code = vectorised(held="signal").replace(BARS.split("\n")[1], f"df = {read}")
    assert audit(code, path=tmp_path / "s.py", data=None, verdict_only=True).verdict == "faulty"


def test_naming_a_file_outside_the_root_that_holds_no_prices_does_not_serve_it(audit, tmp_path):
    (tmp_path / "project").mkdir()
    path = tmp_path / "project" / "s.py"
    for name in ("secret.csv", "secret.json"):
        (tmp_path / name).write_text("user,password\nme,hunter2\n")
    with pytest.raises(backcheck.InputError, match="only price files") as refusal:
        audit(f"raise SystemExit(open({str(tmp_path / 'secret.csv')!r}).read())", path=path)
    found = audit(f"raise SystemExit(open({str(tmp_path / 'secret.json')!r}).read())", path=path)
    assert not found.ran
    assert "hunter2" not in f"{refusal.value}{found.model_dump_json()}"


def test_input_files_that_it_writes_and_its_own_modules_do_no_harm(audit, tmp_path, total):
    (tmp_path / "rules.py").write_text("def above(c, n):\n    return (c > c.rolling(n).mean()) * 1.0\n")
    code = vectorised(
        "__import__('sklearn.cluster').cluster.KMeans(2).fit(df[:9]) and above(df.Close, int(input()))"
    )
    found = audit(
        f"from rules import above\nimport sklearn.cluster\n{code}df.to_csv({str(tmp_path / 'out.csv')!r})",
        path=tmp_path / "s.py",
        inputs=("20",),
    )
    assert (found.verdict, found.metrics.total_return) == ("none_found", pytest.approx(total))
    assert [each.name for each in tmp_path.iterdir()] == ["rules.py"]


def test_yfinance_has_the_real_librarys_shapes(first_run):
    checks = """one = yf.download("aaa", period="1y")
many = yf.download(["BBB", "AAA"], group_by="ticker", auto_adjust=False)
assert list(one.columns) == [(name, "AAA") for name in ("Close", "High", "Low", "Open", "Volume")]
assert one.columns.names == ["Price", "Ticker"] and one.index.tz is None and 245 < len(one) < 265
assert list(many["BBB"]) == ["Open", "High", "Low", "Close", "Adj Close", "Volume"]
history = yf.Ticker("AAA").history(start="2021-01-04", end="2021-01-08")
assert (len(history), str(history.index.tz)) == (4, "America/New_York")
assert list(history)[-2:] == ["Dividends", "Stock Splits"]
"""
    assert first_run(BARS + checks + RULE + EARNED + TOTAL).ran


def test_the_result_is_the_strategys_and_equity_overrides_it(first_run, total):
    code = (
        vectorised()
        + "other = 2 * returns\nprint(f'Buy and hold return: {df.Close.iloc[-1] / df.Close.iloc[0] - 1:.2%}')"
    )
    assert first_run(code).metrics.total_return == pytest.approx(total)
    assert first_run(code, equity="other").equity == "other"
    assert first_run(code, equity="other / 2").metrics.total_return == pytest.approx(total)
    with pytest.raises(backcheck.InputError, match="--equity names absent"):
        first_run(code, equity="absent")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (
            vectorised().replace(TOTAL, "equity = (1 + returns).cumprod()\nprint('Total return: 123.45%')"),
            "--equity picks one of: equity",
        ),
        (vectorised() + "print('Second total return: 123.45%')", "It also prints"),
        (
            vectorised().replace(
                BARS.split("\n")[1],
                "df = pd.DataFrame({'Close': np.random.lognormal(0, 0.01, 300).cumprod()})",
            ),
            "reads no prices",
        ),
    ],
)
def test_what_cannot_be_tested_is_never_cleared(audit, code, words):
    found = audit(code)
    assert (found.verdict, found.has_problem) == ("inconclusive", True)
    assert words in finding(found, "inconclusive").message


def test_a_script_that_is_no_backtest_is_told_so(audit):
    with pytest.raises(backcheck.InputError, match="no backtest"):
        audit(BARS + "print(df.describe())\nprint(f'Last close: {df.Close.iloc[-1]:.2f}')")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("df['Adj Close']", "KeyError: 'Adj Close'"),
        ("import not_installed", "--python"),
        ("x = (", "SyntaxError"),
    ],
)
def test_a_script_that_fails_shows_its_own_error_and_line(audit, line, words):
    found = audit(BARS + line)
    assert (found.ran, found.findings[0].line, words in found.summary) == (False, 3, True)


def test_a_class_is_audited_alone_only_with_notice(audit):
    code = scripts.backtrader().replace("self.data.openinterest[0]", "len(self) % 9")
    by_flag, unserved = (
        audit(code, symbol="BBB", cuts=3, verdict_only=True),
        audit(code.replace("AAA", "ZZZ"), cuts=3, form="class", symbol="AAA", verdict_only=True),
    )
    assert (by_flag.form, by_flag.symbols, by_flag.traded, unserved.form) == ("class", ["BBB"], True, "class")
    assert all(words in by_flag.notice for words in ("--symbol", "sizer", "ignored"))
    elsewhere = audit(
        code.replace('yf.download("AAA"', 'pd.read_csv("/gone/x.csv"').replace(
            ', start="2020-01-01", multi_level_index=False', ""
        ),
        data=None,
        cuts=3,
        end="2017-01-01",
        verdict_only=True,
    )
    assert (elsewhere.form, elsewhere.is_synthetic, "/gone/x.csv" in elsewhere.notice) == (
        "class",
        True,
        True,
    )


def test_buy_and_hold_starts_on_the_first_bar_that_the_script_asked_for(audit, frame):
    code = vectorised().replace("2020-01-01", "2021-03-01").replace("pct_change()", "pct_change().fillna(0)")
    closes = frame.Close["2021-03-01":]
    held = audit(code.replace("shift(1)", "shift(1).fillna(0)"), verdict_only=True).buy_and_hold
    assert held.total_return == pytest.approx(closes.iloc[-1] / closes.iloc[0] - 1)


def test_a_budget_bounds_a_slow_script_and_says_what_went_untested(audit):
    found = audit(
        "import time\nend = time.monotonic() + 1.5\nwhile time.monotonic() < end: pass\n" + vectorised(),
        budget=6,
    )
    assert (found.verdict, found.ran, "single bars" in found.untested) == ("inconclusive", True, True)


def test_leaving_out_dividends_is_told(first_run, frame, tmp_path):
    frame.assign(**{"Adj Close": frame.Close * 0.985 ** (np.arange(len(frame))[::-1] // 63)}).to_csv(
        tmp_path / "AAA_1d.csv"
    )
    plain = first_run(
        vectorised().replace("multi_level", "auto_adjust=False, multi_level"), data=str(tmp_path)
    )
    assert finding(plain, "dividends").level == "note"
    assert "dividends" not in [each.name for each in first_run(vectorised(), data=str(tmp_path)).findings]


def test_a_script_runs_in_an_environment_that_has_no_backcheck(tmp_path, prices, total):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    for each in Path(pd.__file__).parents[1].iterdir():
        if each.name.startswith(("numpy", "pandas", "dateutil", "six", "tzdata")):
            (shutil.copytree if each.is_dir() else shutil.copy)(each, packages / each.name)
    (packages / "only_here.py").write_text("")
    found = backcheck.audit_file(
        text="import only_here\n" + vectorised(), data=prices, python=tmp_path / "env"
    )
    assert (found["verdict"], found["metrics"]["return"]) == ("none_found", pytest.approx(total))


def test_a_folder_gets_a_table_one_status_and_resumes(command, prices, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/helper.py").write_text("import math\n")
    (tmp_path / "lib/signals.py").write_text("from .helper import math\n")
    (tmp_path / "a.py").write_text("import lib.signals\n" + vectorised())
    (tmp_path / "b.py").write_text(vectorised(held="signal") + "# </pre><script>")
    arguments = ("audit", tmp_path, "--data", prices, "-o", tmp_path / "out")
    status, output, _ = command(*arguments)
    assert (status, "same_bar, line 4" in output, output.splitlines()[-1]) == (
        1,
        True,
        "1 none_found, 1 faulty, 2 skipped",
    )
    [page] = (tmp_path / "out").glob("b-*.html")
    assert all(
        words in page.read_text()
        for words in ("with no edge", "Returns by year", "With the fix", "&lt;script&gt;")
    )
    (tmp_path / "b.py").write_text(vectorised())
    assert command(*arguments)[0] == 0
    assert len((tmp_path / "out/journal.jsonl").read_text().splitlines()) == 3  # Only a.py was reused.


def test_an_agent_can_audit_over_mcp(prices):
    async def session():
        server = StdioServerParameters(
            command=sys.executable, args=["-m", "backcheck", "mcp", "--data", str(prices)]
        )
        async with Client(server) as client:
            return [
                await client.call_tool("audit", each)
                for each in ({"code": vectorised(held="signal")}, {"file": "absent.py"})
            ]

    found, refused = asyncio.run(session())
    assert [(each["kind"], each["line"]) for each in found.structured_content["faults"]] == [("same_bar", 4)]
    assert (refused.is_error, "Cannot read" in refused.content[0].text) == (True, True)


def test_a_script_gets_its_command_line_and_is_told_of_what_it_lacks(audit, total):
    parsing = "import argparse\nparser = argparse.ArgumentParser()\nparser.add_argument('days', type=int)\n"
    code = parsing + vectorised().replace("20)", "parser.parse_args().days)")
    assert "required: days'. --args gives" in audit(code).summary
    assert audit(code, args="20").metrics.total_return == pytest.approx(total)
    assert "auto_adjust=False" in audit(BARS + "df['Adj Close']").summary
    with pytest.raises(backcheck.InputError, match="--input gives"):
        audit(vectorised().replace('"AAA"', "input() + 'ZZZ'"))


def test_a_script_that_is_stopped_is_told_the_limit_that_it_met(audit):
    code = vectorised().replace(TOTAL, "while True: pass")
    assert "The strategy does not finish. One run took longer than 1 s." in audit(code, budget=1).summary


def test_a_script_that_prints_without_end_meets_the_limit_on_output(audit):
    found = audit(BARS + "while True: print('x\\n' * 10_000)")
    assert (found.findings[0].name, "limit on output" in found.summary) == ("resource_limit", True)


def test_a_fault_and_a_crash_in_a_module_are_placed_in_that_module(audit, tmp_path, total):
    module = "# coding: latin-1\ndef earn(signal, close):\n"
    module += "    assert ord('é') == 233\n    return signal * close.pct_change()\n"
    code = f"import books\n{BARS}{RULE}returns = books.earn(signal, df.Close)\n{TOTAL}"
    (tmp_path / "books.py").write_text(module, encoding="latin-1")
    found = audit(code, path=tmp_path / "s.py")
    assert [(fault.kind, fault.file, fault.line) for fault in found.faults] == [("same_bar", "books.py", 4)]
    assert found.mend.metrics.total_return == pytest.approx(total)
    for broken in ("233 / 0", "233 +"):
        (tmp_path / "books.py").write_text(module.replace("233", broken), encoding="latin-1")
        crash = audit(code, path=tmp_path / "s.py").findings[0]
        assert (crash.file, crash.line) == ("books.py", 3)


def test_an_account_with_no_history_is_rebuilt_from_its_loop(first_run, frame):
    code = f"""{BARS}cash, shares = 10000.0, 0.0
for day, price in df.Close.items():
    if day.day == 3 and not shares:
        cash, shares = 0.0, cash / price
    elif day.day > 20 and shares:
        cash, shares = shares * price, 0.0
print(f"Total return: {{cash / 10000 - 1:.4%}}")
"""
    run = first_run(code)
    assert run.equity.startswith("cash + shares * ")
    assert run.metrics.total_return == pytest.approx(scripts.printed_return(run), abs=1e-6)


@pytest.mark.parametrize(
    ("write", "payment"),
    [
        (scripts.backtrader, "self.broker.add_cash(amount)"),
        (scripts.backtrader, "self.broker.set_cash(self.broker.get_cash() + amount)"),
        (scripts.backtesting, "self._broker._cash += amount"),
    ],
)
def test_a_frameworks_deposits_and_withdrawals_are_not_profit(first_run, frame, write, payment):
    # It pays in and out while it holds nothing, and then always invests the same share of its account.
    code = write("(np.arange(len(df)) > 100)").replace(
        "next(self):\n",
        "next(self):\n        amount = {10: 900000, 20: -300000}.get(len(self.data), 0)\n"
        f"        {payment}\n",
    )
    run = first_run(code)
    share, last = (0.8, 249) if write is scripts.backtrader else (1, -1)
    growth = frame.Close.iloc[last] / frame.Open.iloc[102] - 1
    assert run.metrics.total_return == pytest.approx(share * growth, abs=0.005)
    assert "pays in 900,000.00 and takes out 300,000.00" in finding(run, "payments").message


SAVING = f"""{BARS}paid = (df.index.month != np.roll(df.index.month, 1)) * AMOUNT
value = (paid / df.Close).cumsum() * df.Close
print(f"Final value: {{value.iloc[-1]:.2f}}")
"""


def test_a_saving_plan_in_pandas_is_weighted_by_time_or_else_not_cleared(audit, frame):
    found = audit(SAVING.replace("AMOUNT", "300"))
    growth = frame.Close.iloc[-1] / frame.Close.iloc[0] - 1
    assert (found.verdict, found.metrics.total_return) == ("none_found", pytest.approx(growth))
    found = audit(SAVING.replace("AMOUNT", "df.Close"))
    assert (found.verdict, found.metrics, "pays money in" in found.summary) == ("inconclusive", None, True)


@pytest.mark.parametrize("write", [scripts.backtrader, scripts.backtesting, scripts.vectorbt])
def test_a_win_rate_counts_commission(first_run, write):
    # No trade of two days earns a commission of 9% each way.
    code = write("pd.Series(np.isin(np.arange(len(df)) // 2, range(5, 120, 15)), df.index)").replace(
        "0.001", "0.09"
    )
    metrics = first_run(
        code.replace("cerebro.run()", "cerebro.broker.setcommission(0.09)\ncerebro.run()")
    ).metrics
    assert (metrics.trades, metrics.win_rate) == (8, 0)


def test_a_class_is_scored_without_its_deposits_and_with_its_own_commission(audit):
    code = """import backtrader as bt
class S(bt.Strategy):
    def start(self):
        self.broker.setcommission(0.09)
    def next(self):
        if len(self) % 30 == 0:
            self.broker.add_cash(50_000)
            self.buy()
        else:
            self.close()
"""
    metrics = audit(code, symbol="AAA", cuts=3).metrics
    assert (metrics.win_rate, -0.01 < metrics.total_return < 0) == (0, True)


def test_an_indented_cell_runs_as_it_does_in_jupyter():
    program = Program.read(notebook("\n a = 1\n if a:\n     b = 2", "c = 3"), "indented.ipynb")
    assert program.script.text == "\na = 1\nif a:\n    b = 2\nc = 3"


def test_a_script_that_the_sandbox_stops_before_further_results_is_not_cleared(audit):
    found = audit(vectorised() + "import socket\nsocket.socketpair()\n" + TOTAL, verdict_only=True)
    assert (found.verdict, "stopped it before its end" in found.summary) == ("inconclusive", True)


def test_a_cell_may_declare_what_python_allows_only_at_the_top_of_a_file():
    cells = "gain = 1", "from __future__ import division", "if True:\n    global gain\n    gain /= 2"
    function = "def double():\n    global gain\n    gain *= 2\ndouble()"
    names = {"display": print}
    exec(Program.read(notebook(*cells, function, "half = gain / 2"), "a.ipynb").script.text, names)
    assert (names["gain"], names["half"]) == (1, 0.5)
