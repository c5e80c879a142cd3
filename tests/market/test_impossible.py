"""Impossible prices are found and corrected, and real moves are left alone."""

import json

import numpy as np
import pandas as pd
import pytest

import backcheck
from backcheck.errors import UnscoredError
from backcheck.market import DAILY, Market, Window, correct_jumps, correct_prices, read_bars

PRICES = ["open", "high", "low", "close"]
DAY, NEXT_DAY = "2024-03-13", "2024-03-14"
BUYS = """\
import backtrader as bt
class TradingStrategy(bt.Strategy):
    def next(self):
        self.buy()
"""


@pytest.fixture
def frame(bars):
    return bars.frame.copy()


@pytest.fixture
def saved(tmp_path):
    def save(frame):
        frame.to_csv(tmp_path / "X_1d.csv")
        return tmp_path / "X_1d.csv"

    return save


@pytest.mark.slow
@pytest.mark.parametrize(
    ("columns", "rows", "factor"),
    [
        *(([column], [DAY], factor) for column in PRICES for factor in (0, -1, 0.01, 100)),
        (["close"], [DAY], 2),
        (["low"], [DAY], -0.02),
        (PRICES, [DAY], 10),
        (PRICES, [DAY], -1),
        (PRICES, [DAY, NEXT_DAY], 0.001),
        (PRICES, slice(DAY, "2024-03-28"), 0),
        (["open"], slice(DAY), 0),
        (["close"], ["2024-01-02"], 100),
        (["close"], ["2024-06-28"], 0.01),
    ],
)
def test_an_impossible_value_is_named_and_estimated(frame, saved, columns, rows, factor):
    true = frame.copy()
    frame.loc[rows, columns] *= factor
    correction = correct_prices(read_bars(saved(frame)))
    assert [bad.date for bad in correction.bad_prices] == list(frame.loc[rows].index)
    assert correction.bars.frame.to_numpy() == pytest.approx(
        true.to_numpy(), rel=0.1 if factor == 0 else 0.02
    )


def crash(frame, factor, day=DAY):
    """Prices fall during one bar, and stay down."""
    opening = frame.loc[day, ["open", "high"]]
    frame.loc[day:, PRICES] *= factor
    frame.loc[day, ["open", "high"]] = opening
    return frame


def gap(frame, factor):
    frame.loc[DAY:, PRICES] *= factor
    return frame


def collapse(frame):
    """A coin loses 99.999% in five days."""
    for day, factor in zip(frame.index[50:], (0.5, 0.06, 0.004, 0.04, 0.3), strict=False):
        crash(frame, factor, day)
    return frame


def negative_oil(frame):
    level = frame["close"].shift().loc[DAY]
    frame.loc[DAY, PRICES] = level * np.array([0.97, 0.98, -2.2, -2.05])
    frame.loc[NEXT_DAY:, PRICES] *= 0.6
    frame.loc[NEXT_DAY, ["open", "low"]] = level * np.array([-0.75, -0.9])
    return frame


def spread(frame):
    frame[PRICES] = (frame[PRICES] - frame.loc[DAY, "close"]).round(2)
    return frame


def bankruptcy(frame):
    frame.loc[DAY:, PRICES] = 0.0
    return frame


REAL_MOVES = [
    lambda frame: crash(frame, 0.5),
    lambda frame: crash(frame, 0.01),
    lambda frame: crash(frame, 0.02, "2024-06-28"),
    lambda frame: gap(frame, 0.1),
    lambda frame: gap(frame, 4),
    collapse,
    negative_oil,
    spread,
    bankruptcy,
]


@pytest.mark.parametrize("move", REAL_MOVES)
def test_a_real_move_is_not_corrected(frame, saved, move):
    bars = read_bars(saved(move(frame)))
    assert correct_prices(bars).bad_prices == []
    assert correct_jumps(bars, with_splits=True).bad_prices == []


def test_a_stretch_in_another_unit_is_rescaled(frame, saved):
    true = frame.copy()
    frame.loc[DAY:"2024-04-15", PRICES] *= 100
    correction = correct_jumps(correct_prices(read_bars(saved(frame))).bars, with_splits=False)
    assert [str(bad) for bad in correction.bad_prices] == [
        "A change of unit multiplies prices by 100 on 2024-03-13 (line 51)",
        "A change of unit multiplies prices by 0.01 on 2024-04-16 (line 74)",
    ]
    assert correction.bars.frame.to_numpy() == pytest.approx(true.to_numpy())


@pytest.mark.parametrize("factor", [100, -1, np.inf])
def test_an_impossible_adj_close_is_corrected(frame, saved, factor):
    frame["adj_close"] = true = 0.9 * frame["close"]
    frame.loc[DAY, "adj_close"] *= factor
    path = saved(frame)
    assert correct_prices(read_bars(path)).bars.adj_close == pytest.approx(true.to_numpy())
    assert len(Market(path).bars("X", DAILY)) == len(frame)


def test_bars_for_grading_are_refused_only_if_they_hold_the_bad_row(frame, saved):
    frame.loc[DAY, "open"] = 0
    path, start = saved(frame), frame.index[0]
    for load in (
        lambda: Market(path).bars("X", DAILY),
        lambda: Market(path).excerpt("X", DAILY, start, 50),
        lambda: Market(path).history("X", DAILY, Window.of(DAY, None)),
    ):
        with pytest.raises(UnscoredError, match=r"Open is 0 on 2024-03-13 \(line 51\)"):
            load()
    assert (
        len(Market(path, end=DAY).bars("X", DAILY)) == len(Market(path).excerpt("X", DAILY, start, 49)) == 49
    )
    warm_up = Market(path).history("X", DAILY, Window.of(NEXT_DAY, None)).frame
    assert warm_up.loc[DAY, "open"] == pytest.approx(frame.loc[DAY, "close"], rel=0.05)
    assert Market(path).audited_history("X", DAILY).frame.loc[DAY, "open"] == 0


@pytest.mark.slow
def test_grading_does_not_pay_for_a_zero_open(frame, saved, tmp_path):
    frame.loc[DAY, "open"] = 0
    (tmp_path / "tasks.jsonl").write_text(json.dumps({"id": "1", "description": "Buy on every bar."}))
    (tmp_path / "answers.jsonl").write_text(json.dumps({"task_id": "1", "response": BUYS}))
    [verdict] = backcheck.grade(tmp_path / "answers.jsonl", tasks=tmp_path / "tasks.jsonl", data=saved(frame))
    assert (verdict.unscored, verdict.reward) == (True, None)
    assert "Open is 0 on 2024-03-13 (line 51)" in verdict.detail


@pytest.mark.parametrize("evidence", ["adj_close", "Stock Splits"])
def test_history_is_adjusted_for_a_split_that_the_file_confirms(frame, saved, evidence):
    true = frame[PRICES].copy()
    frame[evidence] = frame["close"] if evidence == "adj_close" else 4.0 * (frame.index == DAY)
    frame.loc[frame.index < DAY, PRICES] *= 4
    history = Market(saved(frame)).history("X", DAILY, Window())
    assert history.frame[PRICES].to_numpy() == pytest.approx(true.to_numpy())
    assert DAY in history.origin.rows.corrections[0]


def swap_day_and_month(frame):
    return frame.set_axis(
        [day.replace(day=day.month, month=day.day) if day.day <= 12 else day for day in frame.index]
    )


@pytest.mark.parametrize(
    "spoil",
    [
        swap_day_and_month,
        lambda frame: frame.tz_localize("Asia/Tokyo").tz_convert("UTC"),
        lambda frame: frame.tz_localize("Europe/London").tz_convert("UTC"),
    ],
)
def test_bars_get_their_true_dates(bars, saved, spoil):
    assert read_bars(saved(spoil(bars.frame))).fingerprint == bars.fingerprint


def test_a_last_row_inside_the_last_month_is_merged_into_it(frame, saved):
    rules = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
    path = saved(pd.concat([frame[:-1].resample("MS").agg(rules), frame[-1:]]))
    assert read_bars(path).frame.to_numpy().tolist() == frame.resample("MS").agg(rules).to_numpy().tolist()
