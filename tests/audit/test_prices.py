"""Bad prices in an audit, and Adj Close in a function."""

import numpy as np
import pandas as pd
import pytest

import backcheck

PRICES = ["Open", "High", "Low", "Close"]
FUNCTION = 'def strategy(df):\n    return (df["Close"] > df["Close"].rolling(10).mean()).astype(int)\n'
ON_ADJ_CLOSE = FUNCTION.replace("Close", "Adj Close")
CLASS = """\
import backtrader as bt
class Holds(bt.Strategy):
    def next(self):
        if not self.position:
            self.buy()
"""
RULE = """
held = (close > close.rolling(10).mean()).shift(1, fill_value=False)
equity = (1 + (held * close.pct_change()).mean(axis=1).fillna(0)).cumprod()
print(f"Total return: {equity.iloc[-1] - 1:.2%}")
"""
OWN_RETURNS = """\
def strategy(df):
    moves = df["Adj Close"].pct_change()
    df["strategy_returns"] = (moves > 0).shift({}, fill_value=False) * moves
    return df
"""
SPLIT = "2021-06-01"

pytestmark = pytest.mark.slow


def downloading(arguments):
    return f'import yfinance as yf\nclose = yf.download(["AAA", "BBB"], {arguments})["Close"]' + RULE


@pytest.fixture
def data(prices, tmp_path):
    """AAA as it is, and BBB with some columns four times as high before `SPLIT`."""

    def write(columns):
        for symbol, spoiled in (("AAA", []), ("BBB", columns)):
            frame = pd.read_csv(prices / f"{symbol}_1d.csv", index_col="Date")
            frame["Adj Close"] = frame["Close"] * np.linspace(0.9, 1, len(frame))
            frame.loc[frame.index < SPLIT, spoiled] *= 4
            frame.to_csv(tmp_path / f"{symbol}_1d.csv")
        return str(tmp_path)

    return write


@pytest.fixture
def no_experiments(monkeypatch):
    """Warnings about prices come from the first run alone."""
    monkeypatch.setattr("backcheck.audit._examination.EXPERIMENTS", [])


def of_prices(found):
    return [
        (each.level, each.name)
        for each in found.findings
        if each.topic == "prices" and each.name not in ("served", "dividends")
    ]


CORRECTED = [("note", "corrected_prices")]
WARNED, NOTED = [("warning", "unadjusted_split")], [("note", "warm_up_prices")]
ADJ_WARNED, BOTH = [("warning", "adj_close_jumps")], [*PRICES, "Adj Close"]


@pytest.mark.parametrize("code", [FUNCTION, CLASS])
@pytest.mark.usefixtures("no_experiments")
def test_the_warning_is_that_of_data_check(audit, data, code):
    folder = data(BOTH)
    [warning] = backcheck.check_data(f"{folder}/BBB_1d.csv")["warnings"]
    found = audit(code, data=folder, symbol="BBB")
    assert [each.message for each in found.findings if each.topic == "prices"] == [
        f"The figures may rest on bad prices. BBB: {warning}"
    ]
    assert found.summary.endswith(" Some of its prices look wrong.")


@pytest.mark.parametrize(
    ("code", "columns", "options", "expected"),
    [
        (FUNCTION, BOTH, {"end": SPLIT}, []),
        (FUNCTION, BOTH, {"end": "2021-06-02"}, WARNED),
        (FUNCTION, BOTH, {"start": SPLIT}, WARNED),
        (FUNCTION, BOTH, {"start": "2021-06-02"}, NOTED),
        (FUNCTION, PRICES, {}, CORRECTED),
        (FUNCTION, PRICES, {"adjusted": True}, CORRECTED),
        (FUNCTION, ["Adj Close"], {}, ADJ_WARNED),
        (FUNCTION, ["Adj Close"], {"adjusted": True}, ADJ_WARNED),
        (ON_ADJ_CLOSE, ["Adj Close"], {}, ADJ_WARNED),
        (OWN_RETURNS.format(1), ["Adj Close"], {}, ADJ_WARNED),
    ],
)
@pytest.mark.usefixtures("no_experiments")
def test_a_function_is_warned_of_the_prices_that_it_used(audit, data, code, columns, options, expected):
    assert of_prices(audit(code, data=data(columns), symbol="BBB", verdict_only=True, **options)) == expected


@pytest.mark.parametrize(
    ("code", "columns", "expected"),
    [
        (downloading('start="2020-01-02"'), BOTH, WARNED),
        (downloading(f'start="{SPLIT}"'), BOTH, []),
        (downloading(f'start="2020-01-02", end="{SPLIT}"'), BOTH, []),
        (downloading('start="2020-01-02"'), PRICES, []),
        (downloading('start="2020-01-02"'), ["Adj Close"], ADJ_WARNED),
        (downloading('start="2020-01-02", auto_adjust=False'), PRICES, WARNED),
        (downloading('start="2020-01-02", auto_adjust=False'), ["Adj Close"], []),
        *(
            (
                "import pandas as pd\n"
                f'close = pd.read_csv("BBB_1d.csv", index_col=0, parse_dates=True)[["Close"]]{rows}' + RULE,
                BOTH,
                expected,
            )
            for rows, expected in (("", WARNED), ('[:"2020"]', []), ('["2022":]', NOTED))
        ),
    ],
)
@pytest.mark.usefixtures("no_experiments")
def test_a_script_is_warned_of_the_prices_that_it_used(audit, data, code, columns, expected):
    found = audit(code, data=data(columns), verdict_only=True)
    assert found.metrics
    assert of_prices(found) == expected


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        (ON_ADJ_CLOSE, "none_found"),
        ('def strategy(df):\n    return df["Adj Close"].shift(-1) > df["Adj Close"]\n', "faulty"),
        ('def strategy(df):\n    return df["Adj Close"] < df["Adj Close"].mean()\n', "faulty"),
        (OWN_RETURNS.format(1), "none_found"),
        (OWN_RETURNS.format(0), "faulty"),
    ],
)
def test_look_ahead_is_tested_through_adj_close(audit, data, code, verdict):
    assert audit(code, data=data([]), symbol="AAA", end="2020-07-01", cuts=5).verdict == verdict


@pytest.mark.usefixtures("no_experiments")
def test_a_function_that_counts_on_five_columns_still_gets_five(audit, data):
    code = (
        "def strategy(df):  # Not risk-adjusted.\n"
        "    o, h, l, c, v = df.ewm(3, adjust=False).mean().values.T\n"
        "    return c > o\n"
    )
    assert audit(code, data=data([]), symbol="AAA").ran
