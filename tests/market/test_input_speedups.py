"""Each shortcut for large inputs gives exactly what the long way gives."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from door import Door

from backcheck.guest.sources._frames import _edit, _pack
from backcheck.market import Market, _anomalies, _impossible, _screening

BARS = Market(start="2023-01-01", end="2023-05-01").bars("AAA", None).frame.astype({"volume": int})
LONG = pd.concat({"AAA": BARS, "BBB": BARS / 7}, names=["ticker"])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (BARS.to_csv(), {}),
        (BARS.to_csv(), {"index_col": 0, "parse_dates": True}),
        (BARS.to_csv(), {"usecols": ["datetime", "close"], "parse_dates": ["datetime"]}),
        (BARS.to_csv(header=False), {"names": list("dohlcv"), "index_col": "d"}),
        (BARS.to_csv(sep=";", decimal=","), {"sep": ";", "decimal": ","}),
        (BARS.mul(100).round().astype(int).to_csv(), {"index_col": 0}),
        (LONG.to_csv(), {"index_col": [0, 1]}),
        (LONG.unstack(0).to_csv(), {"header": [0, 1], "index_col": 0}),
    ],
    ids=range(8),
)
def test_a_kept_frame_equals_the_parsed_altered_file(text, options):
    door = Door({"a.csv": text.encode()})
    packed = _pack(pd.read_csv(io.StringIO(text), **options), door.register.samples("a.csv"))
    for panel in (door.panel, door.walked(), door.walked().ended({0: 50})):
        parsed = pd.read_csv(io.BytesIO(door.content("a.csv", panel)), **options)
        kept = _edit(packed, door.register.edits("a.csv", panel, door.register.asset))
        pd.testing.assert_frame_equal(kept, parsed, check_exact=True)
        kept.iloc[0, -1] = 1


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (BARS.to_csv(), {"skiprows": [1, 2]}),
        (BARS.to_csv(), {"index_col": "close"}),
        (BARS.to_csv(float_format="$%.2f"), {}),
    ],
    ids=range(3),
)
def test_a_frame_whose_cells_cannot_be_placed_is_not_kept(text, options):
    samples = Door({"a.csv": text.encode()}).register.samples("a.csv")
    assert _pack(pd.read_csv(io.StringIO(text), **options), samples) == b""


@pytest.mark.slow
def test_screening_never_hides_an_anomaly_or_a_correction():
    rng = np.random.default_rng(0)
    clean = (
        Door({"a.csv": BARS.assign(adj_close=0.9 * BARS["close"]).to_csv().encode()})
        .panel.assets[0]
        .bars.origin.rows
    )
    prices = ["open", "high", "low", "close", "adj_close"]
    screens = [
        (_screening.has_sound_values, _anomalies._check_values),
        (_screening.has_moving_prices, _anomalies._check_staleness),
        (_screening.has_regular_times, _anomalies._check_times),
    ]
    passes = np.zeros(len(screens))
    for trial in range(30):
        table = clean.table.copy()
        first = rng.integers(len(table))
        rows = table.index[first : first + rng.choice([1, 3, 5, 99])]
        if trial % 5 == 3:
            table.loc[rows, prices] = table.loc[rows[0], prices].to_numpy(float)
        elif trial % 5 == 4:
            table = table.drop(rows[:6])
        else:
            columns = prices if trial % 5 else [rng.choice(prices)]
            table.loc[rows, columns] *= rng.choice([0, 0.6, 0.8, 0.96, 1.1, 1.2, 1.36, 1.45, 2.1])
        changed = replace(clean, table=table)
        for number, (screen, check) in enumerate(screens):
            with np.errstate(all="ignore"):
                if screen(changed):
                    passes[number] += 1
                    assert not any(outcome.is_marked.any() for outcome in check(changed))
        if _screening.has_sound_values(changed):
            assert _impossible.correct_adj_close(_impossible.correct_values(changed)).equals(table)
    assert (passes > 0).all()
    assert (passes < 30).all()
