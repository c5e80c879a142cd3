import numpy as np
import pandas as pd
import pytest

import backcheck
from backcheck.market import Market, Timeframe, read_bars

PRICES = ["open", "high", "low", "close"]
WEEKLY = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}


@pytest.fixture
def frame():
    frame = Market(start="2024-01-01", end="2024-07-01").bars("AAA", None).frame
    return frame.assign(adj_close=frame["close"] * np.where(np.arange(len(frame)) < 60, 0.98, 0.99))


@pytest.fixture
def warnings(tmp_path):
    def check(frame, **options):
        frame.to_csv(tmp_path / "a.csv")
        return backcheck.check_data(tmp_path / "a.csv", **options)["warnings"]

    return check


def scaled(columns, rows, factor):
    def spoil(frame):
        frame.loc[frame.index[rows], columns] *= factor
        return frame

    return spoil


def frozen(frame, count):
    frame.loc[frame.index[20 : 20 + count], PRICES] = frame["close"].iloc[19]
    return frame.drop(columns="adj_close")


def weekly(frame):
    return frame.resample("W-MON", label="left", closed="left").agg(WEEKLY)


def in_utc(frame, zone):
    return frame.tz_localize(zone).tz_convert("UTC")


ALL, ONE, EARLY = [*PRICES, "adj_close"], [20], slice(20)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spoil", "warning", "when"),
    [
        (scaled("adj_close", ONE, 100), "Adj Close jumps", "2024-01-31 (line 22), and 1 more"),
        (scaled("adj_close", ONE, 0.9), "Adj Close jumps", "2024-01-31 (line 22)"),
        (scaled("adj_close", EARLY, 1.25), "Adj Close jumps", "2024-01-31 (line 22)"),
        (scaled("adj_close", EARLY, 0.5), "Adj Close jumps", "2024-01-31 (line 22)"),
        *(
            (scaled("adj_close", ONE, each), "Adj Close is missing, infinite", "2024-01-31 (line 22)")
            for each in (-1, 0, np.inf, -np.inf, np.nan)
        ),
        (scaled(PRICES, EARLY, 1.25), "A likely unadjusted split or large", "2024-01-31 (line 22)"),
        (scaled(ALL, EARLY, 0.1), "A likely unadjusted split, where", "2024-01-31 (line 22)"),
        (scaled(ALL, EARLY, 12), "The price more than doubles", "2024-01-31 (line 22)"),
        (scaled(ALL, EARLY, 100), "Prices change by about a hundredfold", "2024-01-31 (line 22)"),
        (scaled("open", ONE, 0), "A price is 0", "2024-01-31 (line 22)"),
        (scaled("high", ONE, 10), "A spike", "2024-01-31 (line 22)"),
        (scaled(ALL, [20, 21], 0.1), "A spike", "2024-01-31 (line 22), and 1 more"),
        (scaled(ALL, ONE, 0.6), "A lone bar", "2024-01-31 (line 22)"),
        (scaled(ALL, ONE, 1.35), "A lone bar", "2024-01-31 (line 22)"),
        (scaled("close", ONE, 100), "A stray value", "2024-01-31 (line 22)"),
        (lambda frame: frozen(frame, 6), "Frozen prices", "2024-02-01 (line 23), and 4 more"),
        (lambda frame: frame.assign(open=frame["close"]), "Open equals Close", "124 more"),
        (lambda frame: in_utc(frame, "Asia/Kolkata"), "Bars are dated a day early", "124 more"),
        (lambda frame: in_utc(frame, "Europe/London"), "Bars are dated a day early", "more"),
        (
            lambda frame: pd.concat([weekly(frame[:-1]), frame[list(WEEKLY)][-1:]]),
            "A partial bar",
            "2024-06-28 (line 28)",
        ),
        (
            lambda frame: pd.concat([frame[:-1].resample("MS").agg(WEEKLY), frame[list(WEEKLY)][-1:]]),
            "A partial bar",
            "2024-06-28 (line 8)",
        ),
    ],
)
def test_each_anomaly_gets_one_warning_at_its_row(frame, warnings, spoil, warning, when):
    [found] = warnings(spoil(frame))
    assert found.startswith(warning)
    assert found.endswith(f"{when}.")


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        weekly,
        lambda frame: frame.resample("W-FRI").agg(WEEKLY),
        lambda frame: frame.resample("ME").agg(WEEKLY),
        lambda frame: frozen(frame, 3),
        lambda frame: frame.assign(adj_close=np.nan),
        lambda frame: frame.assign(**dict.fromkeys(PRICES, frame["close"])),
        lambda frame: in_utc(frame, "America/New_York"),
        lambda frame: frame.shift(-1, freq="D").tz_localize("Asia/Riyadh"),
    ],
)
def test_sound_prices_get_no_warning(frame, warnings, change):
    assert warnings(change(frame)) == []


def test_days_and_months_that_a_spreadsheet_swapped_are_noticed(frame, warnings):
    frame.index = [
        each.replace(day=each.month, month=each.day) if each.day <= 12 else each for each in frame.index
    ]
    assert any("swapped day and month" in each for each in warnings(frame))


def test_exports_that_are_joined_with_their_headers_read_as_one(frame, tmp_path):
    (tmp_path / "a.csv").write_text(frame[:50].to_csv() + frame[50:].to_csv())
    assert read_bars(tmp_path / "a.csv").frame["close"].tolist() == pytest.approx(frame["close"].tolist())


def test_the_exchanges_zone_settles_days_that_are_early(frame, warnings):
    assert warnings(in_utc(frame, "Asia/Tokyo"), timezone="Asia/Tokyo") == []


def test_a_live_quote_after_the_last_hour_is_a_partial_bar(warnings):
    frame = Market(start="2024-01-01", end="2024-01-10").bars("AAA", Timeframe.parse("1h")).frame
    assert warnings(frame) == []
    [found] = warnings(pd.concat([frame, frame[-1:].shift(17, freq="min")]))
    assert found.startswith("A partial bar, which falls within the 1h bar before it: 2024-01-09 15:47")


@pytest.mark.parametrize("factor", [-1, np.inf])
def test_a_bad_adj_close_matters_only_when_adjusting(frame, tmp_path, factor):
    scaled("adj_close", ONE, factor)(frame).to_csv(tmp_path / "a.csv")
    assert len(read_bars(tmp_path / "a.csv")) == len(frame)
    with pytest.raises(backcheck.InputError, match="line 22: Adj Close is"):
        read_bars(tmp_path / "a.csv", adjusted=True)


def test_adj_close_follows_the_bars_and_is_not_in_their_fingerprint(frame, tmp_path):
    frame.to_parquet(tmp_path / "a.parquet")
    frame.drop(columns="adj_close").to_parquet(tmp_path / "b.parquet")
    bars, without = read_bars(tmp_path / "a.parquet"), read_bars(tmp_path / "b.parquet")
    assert (bars.fingerprint, without.adj_close) == (without.fingerprint, None)
    later = bars.between(frame.index[50], None)
    assert later.adj_close.tolist() == frame["adj_close"][50:].tolist()
    assert later.with_values(2 * later.frame.to_numpy()).adj_close.tolist() == (2 * later.adj_close).tolist()


@pytest.mark.slow
def test_real_files_get_no_warning(shared):
    paths = sorted((shared / "data/market").glob("*.csv"))
    assert paths
    assert [each for path in paths for each in backcheck.check_data(path)["warnings"]] == []
