import hashlib
import io

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy.stats import norm

from backcheck.errors import InputError, UnscoredError
from backcheck.families import research
from backcheck.families.research._grammar import features, search_size
from backcheck.families.research._portfolio import LIQUID, SHOWN_DAYS, STOCKS, YEAR, market_columns
from backcheck.families.research._signals import Signals
from backcheck.families.research._world import FIRST_SCORED_ROW, World, first_days, load_world
from backcheck.families.research.answers._fitting import FIT_DAYS, split_markets


@pytest.fixture(scope="module")
def hard():
    return research.generate_key(0, 0, 5)


def test_a_seed_keeps_giving_the_same_task(hard):
    """If this must change, `VERSION` goes up."""
    parts = [hard.model_dump_json(), research.task_text(5), *research.public_files(hard).values()]
    assert hashlib.sha256("".join(parts).encode()).hexdigest()[:16] == "c3373d9854bad744"
    assert research.AnswerKey.model_validate_json(hard.model_dump_json()) == hard
    assert len(hard.model_dump_json()) < 5000


@pytest.mark.slow
def test_the_computed_sharpe_ratio_is_the_one_realised_over_a_century(key):
    years = 100
    world = World(key.markets[2:], hidden_days=years * YEAR)
    close = np.hstack([each.bars["Close"] for each in world.markets])[FIRST_SCORED_ROW:]
    returns = close[1:] / close[:-1] - 1
    costs = np.array([0.0001] * LIQUID + [0.003] * (STOCKS - LIQUID))
    chasing = np.vstack([np.zeros(close.shape[1]), returns[:-1]]) * (costs < 0.001)
    computed = []
    for weights in (world.best_weights, chasing, np.ones_like(returns)):
        daily = (weights * returns).sum(axis=1) - np.abs(np.diff(weights, axis=0, prepend=0)) @ costs
        computed.append(world.true_sharpe(weights))
        assert daily.mean() / daily.std() * YEAR**0.5 == pytest.approx(computed[-1], abs=3 / years**0.5)
        assert daily.var() == pytest.approx(sum(world.variances(weights)), rel=0.05)
    assert computed[0] > 2 > 0 > computed[1]


def test_the_files_are_the_bars_shown_and_look_real(key):
    files = research.public_files(key)
    bars = {
        name.removesuffix(".csv"): pd.read_csv(io.StringIO(text), index_col="Date", parse_dates=True)
        for name, text in files.items()
    }
    for field, frame in load_world(key).bars.items():
        pd.testing.assert_frame_equal(bars[field], frame.iloc[:SHOWN_DAYS], check_dtype=False)
    assert sum(map(len, files.values())) < 4e6
    for price in (bars["Open"], bars["Close"]):
        assert ((bars["Low"] <= price) & (price <= bars["High"])).all(axis=None)
    returns = bars["Close"].pct_change()
    assert returns.kurt().min() > 1
    assert returns.abs().corrwith(returns.abs().shift()).mean() > 0.05
    assert returns.abs().corrwith(bars["Volume"]).min() > 0.3
    assert returns.corr().iloc[0, 1:STOCKS].mean() > 0.15 > 3 * returns.corr().iloc[0, STOCKS:].abs().mean()


def test_no_feature_reads_a_later_bar(key):
    bars = load_world(key).markets[0].bars
    longer, shorter = Signals(first_days(bars, 300)), Signals(first_days(bars, 200))
    for kind in features(2).values():
        for feature in (kind[0], kind[-1]):
            assert shorter.score(feature).any()
            np.testing.assert_allclose(longer.score(feature)[:200], shorter.score(feature), atol=1e-12)


def test_expected_returns_follow_from_the_bars(hard):
    market, simulated = next(
        pair for pair in zip(hard.markets, load_world(hard).markets, strict=True) if pair[0].has_edge
    )
    signals = Signals(simulated.bars)
    planted = sum(each.size * signals.signal(each.form) for each in market.effects if each.role == "edge")
    true = simulated.expected / simulated.volatility
    assert np.corrcoef(planted[FIRST_SCORED_ROW:-1].ravel(), true[FIRST_SCORED_ROW:].ravel())[0, 1] > 0.95


def test_edges_stand_out_from_the_whole_search(hard):
    for level in research.LEVELS.values():
        assert level.t_statistic_range[0] > norm.isf(0.025 / search_size(level)) + 1
    shown = [
        abs(data.regress([data.signals.signal(effect.form)], FIT_DAYS)[1][0])
        for market, data in zip(hard.markets, split_markets(load_world(hard).shown), strict=True)
        for effect in market.effects
        if effect.role == "edge"
    ]
    assert np.mean(shown) > norm.isf(0.025 / search_size(research.LEVELS[5]))


@pytest.mark.parametrize("at", [0, 1], ids=["dead", "costly"])
def test_a_decoy_shows_in_the_bars_and_is_worth_nothing(key, at):
    world = load_world(key)
    data = split_markets(world.shown)[at]
    assert abs(data.regress([data.signals.signal(key.markets[at].effects[0].form)], FIT_DAYS)[1][0]) > 7
    weights = np.zeros_like(world.best_weights)
    weights[:, market_columns(at)] = world.best_weights[:, market_columns(at)]
    assert world.true_sharpe(weights) < 0.1


def test_knowing_each_next_return_is_worth_little(key):
    """So a peek that slipped past the look-ahead check would gain little."""
    world = load_world(key)
    returns = Signals(world.bars).returns[SHOWN_DAYS:]
    assert (
        world.true_sharpe(returns * (np.arange(returns.shape[1]) % STOCKS < LIQUID)) < 0.05 * key.best_sharpe
    )


def test_splits_share_no_market_and_each_task_has_an_edge_and_a_market_with_none():
    keys = [research.generate_key(0, 0, 1, split) for split in ("test", "train")]
    assert [{market.seed % 3 for market in each.markets} for each in keys] == [{0}, {1}]
    assert all({market.has_edge for market in each.markets} == {True, False} for each in keys)


def test_a_key_that_no_longer_gives_its_markets_is_unscored(key, engine):
    with pytest.raises(UnscoredError, match="do not give the markets"):
        research.grade(key.model_copy(update={"best_sharpe": 1.0}), research.BASELINES["flat"], engine)


def test_bad_levels_and_keys_are_refused(key):
    with pytest.raises(InputError, match="from 1 to 5, not 6"):
        research.generate_key(0, 0, 6)
    record = key.model_dump()
    record["markets"][0]["effects"][0]["form"]["driver"]["window"] = -1
    with pytest.raises(ValidationError, match="no such effect"):
        research.AnswerKey.model_validate(record)
