"""The numbers decide what is a price, what was derived from prices, and which inputs are one asset."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from door import Door

from backcheck.market import Market, Timeframe


def bars_of(symbol, timeframe="1d", start="2021-01-01"):
    frame = Market(start=start, end="2023-01-01").bars(symbol, Timeframe.parse(timeframe)).frame
    return frame.rename(columns=str.title).rename_axis("Date")


BARS = bars_of("AAA")
CLOSES = pd.DataFrame({symbol: bars_of(symbol)["Close"] for symbol in ("C", "V", "O", "BBB")})
NOISE = pd.Series(np.random.default_rng(1).normal(size=len(BARS)), BARS.index)
MONTHLY = (100 + NOISE.cumsum() / 4).resample("MS").first().rename("ACTIVITY")
DERIVED = {
    "return": lambda bars: bars["Close"].pct_change(),
    "log_return": lambda bars: np.log(bars["Close"]).diff(),
    "percent": lambda bars: 100 * bars["Close"].pct_change(),
    "growth": lambda bars: bars["Close"] / bars["Close"].shift(),
    "change": lambda bars: bars["Close"].diff(),
    "next_week": lambda bars: bars["Close"].pct_change(5).shift(-5),
    "day_session": lambda bars: bars["Close"] / bars["Open"] - 1,
    "gap": lambda bars: bars["Open"] / bars["Close"].shift() - 1,
    "before": lambda bars: bars["Close"].shift(),
    "tomorrow": lambda bars: bars["Open"].shift(-1),
    "bid": lambda bars: 0.999 * bars["Close"],
    "vwap": lambda bars: (bars["High"] + bars["Low"] + bars["Close"]) / 3,
    "trades": lambda bars: bars["Volume"] / 100,
}


def door_of(**frames):
    return Door({f"{name}.csv": frame.to_csv().encode() for name, frame in frames.items()})


def altered(door, name, panel):
    return pd.read_csv(io.BytesIO(door.content(f"{name}.csv", panel)), index_col=0, parse_dates=True)


@pytest.mark.parametrize("kind", DERIVED)
def test_a_column_that_was_computed_from_the_bars_is_altered_with_them(kind):
    door = door_of(a=BARS.assign(x=DERIVED[kind](BARS)))
    frame = altered(door, "a", door.walked())
    assert not np.allclose(frame["Close"], BARS["Close"])
    np.testing.assert_allclose(frame["x"], DERIVED[kind](frame), 1e-9, 1e-9)
    assert (len(door.panel.assets), door.untested("df['x']")) == (1, [])


def test_an_average_keeps_to_the_level_of_the_price_but_not_to_its_latest_move():
    door = door_of(a=BARS.assign(trend=BARS["Close"].rolling(20).mean()))
    panel = door.walked()
    ratios = altered(door, "a", panel)["trend"] / BARS["Close"].rolling(20).mean()
    np.testing.assert_allclose(ratios[20:], panel.factors[0][19:-1, 3])
    assert door.untested("df.trend") == ["the timing of trend in a.csv"]


def test_tickers_that_look_like_fields_are_assets():
    assert door_of(a=CLOSES).panel.symbols == list(CLOSES)


@pytest.mark.parametrize("scale", [1, 100])
def test_a_table_of_returns_stands_for_prices(scale):
    door = door_of(a=scale * CLOSES.pct_change()[1:])
    assert door.panel.symbols == list(CLOSES)
    panel = door.walked()
    prices = CLOSES[1:] * np.column_stack([factors[:, 3] for factors in panel.factors])
    np.testing.assert_allclose(altered(door, "a", panel)[1:], scale * prices.pct_change()[1:], 1e-9, 1e-12)


@pytest.mark.parametrize(
    "series",
    [
        MONTHLY,
        (NOISE / 100).rename("model"),
        np.sign(NOISE).rename("side"),
        (3 + NOISE.cumsum() / 50).rename("rate"),
    ],
    ids=lambda series: series.name,
)
@pytest.mark.parametrize("has_own_file", [True, False])
def test_a_series_that_is_no_price_is_named_and_changes_only_after_a_step(series, has_own_file):
    if has_own_file:
        door = door_of(b=series, a=BARS)
    else:
        door = door_of(b=BARS.join(series := series.reindex(BARS.index, method="ffill")))
    assert len(door.panel.assets) == 1
    assert door.untested(f"df['{series.name}']") == [f"the timing of {series.name} in b.csv"]
    np.testing.assert_allclose(altered(door, "b", door.walked())[series.name], series)
    changed = altered(door, "b", door.panel.with_later_series(200, seed=0))[series.name]
    differs = ~np.isclose(changed, series)
    is_later = series.index > BARS.index[200]
    assert not differs[~is_later].any()
    assert differs[is_later].mean() > 0.3


def test_only_columns_that_the_program_may_use_are_named():
    door = door_of(
        a=BARS.assign(
            Dividends=(NOISE > 2.5) / 10,
            Trades=BARS["Volume"] // 70,
            mood=NOISE,
            side=np.where(NOISE > 0, "BUY", "SELL"),
        )
    )
    assert door.untested("df['Close'] + df['Dividends']") == []
    assert door.untested("df.side == 'BUY'") == ["the timing of side in a.csv"]
    assert door.untested("X = df.drop(columns='Close')") == ["the timing of mood and side in a.csv"]


@pytest.mark.parametrize("names", [("AAA-2022", "AAA-2021"), ("test", "train")])
def test_files_that_continue_one_another_are_one_asset(names):
    door = door_of(**dict(zip(names, [BARS.loc["2022"], BARS.loc["2021"]], strict=True)))
    [asset] = door.panel.assets
    assert asset.values.tolist() == BARS.to_numpy().tolist()
    panel = door.walked()
    joined = pd.concat([altered(door, name, panel) for name in names[::-1]])
    np.testing.assert_allclose(joined["Close"], BARS["Close"] * panel.factors[0][:, 3])


def test_pages_are_one_asset_even_if_they_overlap_or_hold_one_row():
    rows = [
        [int(time.timestamp()), *bar] for time, bar in zip(BARS.index, BARS.to_numpy().tolist(), strict=True)
    ]
    pages = {"1": rows[:300], "2": rows[299:-1], "3": rows[-1:], "4": []}
    door = Door(
        {key: json.dumps(page).encode() for key, page in pages.items()}, symbol="AAA", series="klines"
    )
    [asset] = door.panel.assets
    assert asset.values.tolist() == BARS.to_numpy().tolist()
    panel = door.walked()
    [last] = json.loads(door.content("3", panel))
    assert last[4] == pytest.approx(rows[-1][4] * panel.factors[0][-1, 3])


def test_a_cache_of_closes_moves_with_the_bars_and_a_like_fund_does_not():
    alike = BARS["Close"] * (1 + NOISE / 2000)
    door = door_of(AAA=BARS, cache=pd.DataFrame({"fund": BARS["Close"].round(4), "alike": alike})[100:])
    panel = door.walked()
    closes, cache = altered(door, "AAA", panel)["Close"][100:], altered(door, "cache", panel)
    np.testing.assert_allclose(cache["fund"], closes)
    assert panel.leaders == {1: 0}


def test_daily_bars_follow_the_hourly_bars_of_their_asset():
    rules = {"Open": "first", "High": "max", "Low": "min", "Close": "last"}
    hours = bars_of("AAA", "1h", "2022-10-01")[list(rules)]
    days = hours.resample("D").agg(rules).dropna()
    door = door_of(days=days, hours=hours.loc["2022-12":])
    panel = door.walked()
    expected = altered(door, "hours", panel).resample("D").agg(rules).dropna()
    np.testing.assert_allclose(altered(door, "days", panel).loc["2022-12":], expected)


def test_a_table_for_each_field_makes_bars():
    bars = pd.concat({symbol: bars_of(symbol) for symbol in ("AAA", "BBB")}, axis=1).swaplevel(axis=1)
    door = door_of(opens=bars["Open"], high=bars["High"], low=bars["Low"], daily_close=bars["Close"])
    first, _ = door.panel.assets
    assert first.values[:, :4].tolist() == BARS.to_numpy()[:, :4].tolist()
    panel = door.panel.altered([np.tile([2.0, 3, 1, 1, 1], (len(BARS), 1))] * 2)
    np.testing.assert_allclose(altered(door, "opens", panel), 2 * bars["Open"])


@pytest.mark.parametrize("date_format", ["%d/%m/%Y", "%m/%d/%y"])
def test_the_first_days_of_months_show_their_own_order(date_format):
    door = Door({"a.csv": BARS.to_csv().encode(), "b.csv": MONTHLY.to_csv(date_format=date_format).encode()})
    assert door.panel.series[0].times.tolist() == MONTHLY.index.tolist()


def test_a_wide_table_whose_tickers_spell_bars_or_indicators_is_all_assets():
    tickers = ["O", "H", "LOW", "C", "V", "RF", "ATR"]
    closes = pd.DataFrame({ticker: bars_of(ticker)["Close"] for ticker in tickers})
    assert door_of(a=closes).panel.symbols == tickers


@pytest.mark.parametrize("title", ["Predicted_Close", "estimate"])
def test_a_forecast_of_the_price_is_no_asset_and_is_named(title):
    door = door_of(a=BARS.assign(**{title: BARS["Close"].shift(-1) * (1 + NOISE / 200)}))
    assert len(door.panel.assets) == 1
    assert door.untested(f"df['{title}']") == [f"the timing of {title} in a.csv"]


def test_a_doubtful_column_is_an_asset_only_if_there_is_no_other():
    rate = BARS["Close"].rename("rate")
    assert door_of(b=rate).panel.symbols == ["rate"]
    assert door_of(b=rate, BBB=bars_of("BBB")).panel.symbols == ["BBB"]


def test_numbers_may_name_the_assets_of_a_long_table():
    long = (
        CLOSES.set_axis([7, 8, 9, 10], axis=1).rename_axis(columns="k").stack().rename("close").reset_index()
    )
    assert door_of(a=long.rename_axis("id")).panel.symbols == ["7", "8", "9", "10"]


def test_a_list_of_holdings_and_a_table_of_splits_are_never_altered():
    holdings = pd.DataFrame(
        {"ticker": list("ABCDEFGH"), "bought": BARS.index[:8], "price": range(11, 90, 10)}
    )
    door = door_of(a=BARS, holdings=holdings, splits=(2 + (NOISE > 0)).rename("Stock Splits")[::40])
    assert (len(door.panel.assets), door.panel.series) == (1, ())
