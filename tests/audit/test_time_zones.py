"""Honest and leaky twins that span exchanges and timeframes."""

import re

import numpy as np
import pandas as pd
import pytest
import worlds

from backcheck.audit._examination import find_faults
from backcheck.audit._observation import Observation
from backcheck.audit._scoring import Scoring
from backcheck.audit._subject import Subject
from backcheck.audit.experiments import _time_zones
from backcheck.audit.experiments._budget import Budget
from backcheck.audit.experiments._lab import Lab
from backcheck.audit.experiments._overlaps import find_overlaps
from backcheck.market import DAILY, Asset, Bars, Panel, Timeframe, Window

US, TOKYO, EUROPE, SYDNEY, EURO, COIN = worlds.LISTINGS


def asset(symbol, timeframe="1d", name=None):
    frame = worlds.bars(symbol, timeframe).rename(columns=str.lower).tz_localize(None).astype(float)
    return Asset(Bars(name or symbol, Timeframe.parse(timeframe), frame))


class Rule(Subject):
    """Runs a function from each asset's bars to returns, in the test's own process."""

    code, seconds, jobs = "", 0, 1

    def __init__(self, assets, rule):
        self.panel, self._rule = Panel(tuple(assets)), rule
        [self.observed] = self.observe([self.panel])

    def observe(self, panels, seed=0):
        return [self._run(panel) for panel in panels]

    def _run(self, panel):
        frames = [panel.bars(number).frame for number in range(len(panel.assets))]
        if all(asset.bars.timeframe == DAILY for asset in panel.assets):
            dates = pd.concat(frames, axis=1, join="inner").index
            frames = [frame.loc[dates] for frame in frames]
        returns = self._rule(*frames).astype(float).fillna(0)
        return Observation(panel.steps_of(returns.index.to_numpy("M8[us]")), returns.to_numpy())


def examined(assets, rule, *, in_full=False):
    """Run the experiment on time zones or, `in_full`, all the experiments."""
    subject = Rule([asset(each) if isinstance(each, str) else each for each in assets], rule)
    scoring = Scoring.of_result(
        subject.observed, subject.panel, Window(), range(len(subject.panel.assets)), with_dividends=True
    )
    lab = Lab(subject, Budget(), scoring)
    (find_faults if in_full else _time_zones.EXPERIMENT.run)(lab)
    return lab


def change(bars):
    return bars.close.pct_change()


def session(bars):
    return bars.close / bars.open - 1


def side(bars):
    return np.sign(change(bars))


def opening_side(bars):
    return np.sign(bars.open - bars.close.shift())


def rotation(period, lookback, *, picks_the_worst=False):
    def rule(*frames):
        closes = pd.concat([frame.close for frame in frames], axis=1, ignore_index=True)
        closes = closes.resample(period).last().dropna()
        picks = closes.pct_change(lookback).rank(axis=1, ascending=picks_the_worst) == 1
        return (picks.shift(fill_value=False) * closes.pct_change()).sum(axis=1)

    return rule


def stopped_out(bars):
    """Hold the asset, with a stop 1% under each close that fills at the open after a gap."""
    previous = bars.close.shift()
    exits = np.minimum(bars.open, 0.99 * previous).where(bars.low < 0.99 * previous, bars.close)
    return exits / previous - 1


def by_date(daily, hourly):
    return daily.reindex(hourly.index.normalize()).to_numpy()


LEAKS = {
    "a day's own bar beside a coin's hours": (
        [US, asset(COIN, "1h")],
        lambda us, _: ((change(us) > 0) * change(us)).tail(40),
    ),
    "Tokyo's close on New York's": ([US, TOKYO], lambda us, jp: side(us).shift() * change(jp)),
    "only after a large rise": ([US, TOKYO], lambda us, jp: (change(us) > 0.01).shift() * change(jp)),
    "New York's night on Tokyo's day": ([US, TOKYO], lambda us, jp: side(jp) * change(us)),
    "New York's open on Europe's close": ([US, EUROPE], lambda us, eu: side(eu) * session(us)),
    "Tokyo's day on New York's of that date": ([US, TOKYO], lambda us, jp: np.sign(session(us)) * change(jp)),
    "Europe's close on New York's": ([US, EUROPE], lambda us, eu: side(us).shift() * change(eu)),
    "a share's close on a coin's": ([US, COIN], lambda us, coin: side(coin).shift() * change(us)),
    "a share's close on a currency's": ([US, EURO], lambda us, euro: side(euro).shift() * change(us)),
    "Sydney's own bar": ([US, SYDNEY], lambda us, au: side(au) * change(au)),
    "a rotation that lives on stale closes": ([US, TOKYO], rotation("D", 1, picks_the_worst=True)),
    "hours on their day's close": (
        [asset(US, "1h"), US],
        lambda hours, days: by_date(side(days), hours) * session(hours),
    ),
    "hours on Europe's close": (
        [asset(US, "1h"), EUROPE],
        lambda hours, eu: by_date(side(eu), hours) * session(hours),
    ),
    "an unknown exchange's same date": (
        [US, asset(TOKYO, name="nikkei")],
        lambda us, jp: side(jp) * change(us),
    ),
}
HONEST = {
    "a day's stop beside a coin's hours": ([US, asset(COIN, "1h")], lambda us, _: stopped_out(us).tail(40)),
    "Tokyo's open on New York's close": ([US, TOKYO], lambda us, jp: side(us).shift() * session(jp)),
    "New York's open on Sydney's close": ([US, SYDNEY], lambda us, au: side(au) * session(us)),
    "New York's open on Europe's open": ([US, EUROPE], lambda us, eu: opening_side(eu) * session(us)),
    "Europe's close on New York's open": ([US, EUROPE], lambda us, eu: opening_side(us).shift() * change(eu)),
    "New York's close on Europe's": ([US, EUROPE], lambda us, eu: side(eu).shift() * change(us)),
    "New York's open in proportion to Tokyo's day": (
        [US, TOKYO],
        lambda us, jp: 50 * change(jp) * session(us),
    ),
    "a coin's close on a share's": ([US, COIN], lambda us, coin: side(us).shift() * change(coin)),
    "each market on its own trend": (
        [US, TOKYO, EURO],
        lambda *frames: sum(side(bars).shift() * change(bars) for bars in frames),
    ),
    "hours on the day before": (
        [asset(US, "1h"), US],
        lambda hours, days: by_date(side(days).shift(), hours) * session(hours),
    ),
    "hours on Tokyo's close": (
        [asset(US, "1h"), TOKYO],
        lambda hours, jp: by_date(side(jp), hours) * session(hours),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", LEAKS)
def test_a_trade_on_a_later_price_is_a_fault(name):
    [fault] = examined(*LEAKS[name], in_full="own bar" in name or "hours" in name).faults
    assert fault.kind in ("same_bar", "lookahead")


@pytest.mark.slow
@pytest.mark.parametrize("name", HONEST)
def test_a_trade_on_an_earlier_price_is_cleared(name):
    # Markets with no edge must not correlate two sessions of one date.
    lab = examined(*HONEST[name], in_full="Sydney" in name or "hours" in name)
    assert (lab.faults, lab.verdict, lab.remarks, lab.not_testable) == ([], "none_found", {}, [])


@pytest.mark.slow
@pytest.mark.parametrize(("period", "lookback"), [("ME", 3), ("D", 40)])
def test_a_rotation_at_one_dates_closes_is_only_warned_of(period, lookback):
    lab = examined([US, TOKYO, EUROPE], rotation(period, lookback), in_full=period == "ME")
    assert (lab.faults, list(lab.remarks)) == ([], ["closes_differ"])


@pytest.mark.parametrize(
    "rule", [LEAKS["Tokyo's close on New York's"][1], lambda us, jp: side(jp) * session(us)]
)
def test_an_unknown_exchange_is_named_and_not_guessed(rule):
    lab = examined([US, asset(TOKYO, name="nikkei")], rule)
    assert (lab.faults, list(lab.remarks)) == ([], ["unknown_exchange"])
    assert lab.not_testable == ["the timing between exchanges, since the exchange of nikkei is unknown"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    for symbol in (US, TOKYO):
        worlds.bars(symbol).to_csv(folder / f"{symbol}_1d.csv")
    return str(folder)


TOTAL = 'print(f"Total return: {(1 + returns.fillna(0)).prod() - 1:.2%}")\n'


@pytest.mark.slow
def test_a_script_that_buys_tokyos_close_on_new_yorks_is_told_both_instants(audit, folder):
    code = """import numpy as np, yfinance as yf
moves = yf.download(["USA", "^N225"], start="2022-01-01")["Close"].dropna().pct_change()
returns = np.sign(moves["USA"]).shift(1) * moves["^N225"]
"""
    [fault] = audit(code + TOTAL, data=folder).faults
    assert fault.line == 3
    assert re.search(r"previous close, at \S+ 06:00 UTC.*closes later, at \S+ 2[01]:00 UTC", fault.evidence)


@pytest.mark.slow
def test_monthly_bars_are_scored_to_their_last_session(audit, folder):
    code = """import numpy as np, yfinance as yf
close = yf.Ticker("^N225").history(start="2021-01-01", end="2022-09-15", interval="1mo")["Close"]
returns = (np.sign(close.diff()).shift(1) * close.pct_change()).fillna(0)
"""
    record, closes = audit(code + TOTAL, data=folder), worlds.bars(TOKYO)["Close"]
    assert record.verdict == "none_found"
    assert record.buy_and_hold.total_return == pytest.approx(closes["2022-09-14"] / closes["2021-01-29"] - 1)


@pytest.mark.parametrize(
    ("rule", "first_day"),
    [({"rule": "MS"}, "2021-01-29"), ({"rule": "W-MON", "label": "left", "closed": "left"}, "2021-01-08")],
)
def test_buy_and_hold_covers_the_periods_that_a_script_stamps_with_their_first_day(rule, first_day):
    daily, last_day = asset(US), np.datetime64("2022-09-14", "us")
    subject = Rule(
        [daily.as_served({DAILY: (daily.times[0], last_day)})],
        lambda us: 0.5 * us.close[:last_day].resample(**rule).last().pct_change(),
    )
    scoring = Scoring.of_result(
        subject.observed, subject.panel, Window(), range(len(subject.panel.assets)), with_dividends=True
    )
    closes = daily.bars.frame.close
    assert scoring.stretch.buy_and_hold_metrics().total_return == pytest.approx(
        closes[last_day] / closes[first_day] - 1
    )


def test_the_day_after_an_early_close_is_not_held_against_a_strategy():
    panel = Panel((asset(US), asset(US, name="ES=F")))
    after_black_friday = np.flatnonzero(panel.stamps == np.datetime64("2022-11-28"))
    assert find_overlaps(panel, [after_black_friday], seed=0)
    assert not any(overlap.is_rebalance for overlap in find_overlaps(panel, [after_black_friday], seed=0))
