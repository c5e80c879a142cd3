"""NumPy's results must be Python's to the last bit, or be withheld."""

import math
import operator
from array import array
from random import Random

import backtrader as bt
import numpy as np
import pytest

from backcheck.guest.backtrader.tuned._exact_arrays import (
    apply_operator,
    combine_truths,
    window_extremes,
    window_sums,
)
from backcheck.guest.backtrader.tuned._feed import _day_numbers

ODD = [0.0, -0.0, math.nan, math.inf, -math.inf, 5e-324, 1e-30, 1e30, 1.7e308]


def line(seed, length=None):
    """Prices, changes, whole numbers or values far apart in size; a third of the lines hold odd ones too."""
    random = Random(seed)
    draw = [
        lambda: random.uniform(50, 150),
        lambda: random.gauss(0, 1),
        lambda: float(random.randint(-2, 2)),
        lambda: random.gauss(0, 1) * 2.0 ** random.randint(0, seed % 60),
    ][seed % 4]
    values = array("d", [draw() for _ in range(length or random.choice([32, 63, 64, 700]))])
    if seed % 3 == 0:
        for odd in [random.choice(ODD)] * 6:
            values[random.randrange(len(values))] = odd
    return values


def bits(values):
    return [float(value).hex() for value in values]


@pytest.mark.parametrize(
    ("python", "ours"),
    [
        (math.fsum, window_sums),
        (max, lambda *given: window_extremes(*given, highest=True)),
        (min, lambda *given: window_extremes(*given, highest=False)),
    ],
)
def test_windows(python, ours):
    given = 0
    for seed in range(300):
        values, period = line(seed), 1 + seed % 31
        if (found := ours(values, period)) is not None:
            given += 1
            assert bits(found) == bits(python(values[at : at + period]) for at in range(len(found)))
            assert len(found) == len(values) - period + 1
    assert 150 < given < 300


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "lt", "le", "gt", "ge", "eq", "ne"])
def test_operations(name):
    operation, given = getattr(operator, name), 0
    for seed in range(100):
        left, right, number = line(seed, 40), line(seed * 7, 40), [*ODD, 3, 0, 2**53 + 1][seed % 12]
        for pair in ((left, right), (left, number), (number, right)):
            if (found := apply_operator(operation, *pair)) is not None:
                given += 1
                columns = [each if isinstance(each, array) else [each] * 40 for each in pair]
                assert bits(found) == bits(map(operation, *columns))
    assert given > 100


def test_truths_count_nan_as_true():
    lines = [array("d", ODD * 4), array("d", sorted(ODD * 4, key=str)), line(2, 36)]
    for python in (all, any):
        assert bits(combine_truths(lines, needs_all=python is all)) == bits(
            map(python, zip(*lines, strict=True))
        )


@pytest.mark.parametrize("first_year", ["1435", "1960", "2024"])
def test_times_are_numbered_as_backtrader_numbers_them(first_year):
    random = np.random.default_rng(0)
    of_day = random.integers(0, 86_400_000_000, 50).astype("m8[us]")
    times = np.datetime64(first_year, "us") + random.integers(0, 900, 2000).astype("m8[D]")
    times += random.choice(of_day, 2000)
    assert bits(_day_numbers(times)) == bits(map(bt.date2num, times.tolist()))
