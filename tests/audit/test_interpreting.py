"""A curve that is only plotted is read rightly, in whatever unit it is kept and however it begins."""

import numpy as np
import pytest

from backcheck.guest.script._series import Series
from backcheck.guest.script._summaries import Surveyor
from backcheck.guest.script.reference import Reference

CAPITAL = 25_000.0


def compounded(returns):
    return np.cumprod(1 + returns) - 1


@pytest.mark.parametrize(
    ("accumulate", "unit", "start"),
    [
        (compounded, 1, 1),
        (compounded, CAPITAL, CAPITAL),
        (compounded, 1, 0),
        (compounded, 100, 0),
        (compounded, CAPITAL, 0),
        (np.cumsum, 1, 0),
        (np.cumsum, 100, 0),
    ],
)
def test_a_running_total_is_read_whatever_its_first_bar_earns(accumulate, unit, start):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        moves = 0.012 * rng.standard_normal(500)
        profit = accumulate(np.repeat(rng.choice([-1, 1], 50), 10) * moves)
        surveyor = Surveyor([CAPITAL], [30 * np.cumprod(1 + moves)], [], lambda _: None)
        [record] = surveyor.survey([Series(Reference("plot"), start + unit * profit, lambda: None)])
        assert record.summaries[0].total == pytest.approx(profit[-1]), seed
