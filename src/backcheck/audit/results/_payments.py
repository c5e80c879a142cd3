"""Detects money that a script without a framework pays into its account or takes out, which is no profit.

The script is run on prices that hardly move. Trading then earns nothing, so a jump in the account that is
neither interest, a dividend nor a cost is a payment.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import numpy.typing as npt

from backcheck.engine import Result
from backcheck.market import Asset, Floats, Panel, Times

_Mask = npt.NDArray[np.bool_]

_TINY_MOVE = 1e-7  # Large enough that indicators do not divide by zero.
_SECOND_PRICE_LEVEL = 1.37  # Any other level shows whether a payment depends on the price.
_SMALLEST_JUMP = 1e-5  # As a share of the account. Tiny moves earn far less.
_SAME_AMOUNT = 1e-4  # Tiny moves blur equal payments by less than this share.
_SMALLEST_DIVIDEND = 1e-4  # As a share of the price. Adj Close is rounded, so its ratio always wobbles.

_LARGE_JUMP = 0.03  # No cost or interest is this large on one bar.
_RUIN = 0.5  # Such a loss means that the script answers tiny moves with huge leverage, so the test fails.
_HIGHEST_INTEREST = 0.12  # Per year.
_SPARSE = 0.3  # Regular payments come on at most this share of bars. Interest comes on more.
_FEWEST_REGULAR = 3
_LARGEST_FEE = 0.002  # Equal losses up to this share of the account may be a broker's fee.
_MONTH = np.timedelta64(25, "D")  # Losses that come more often are taken for trading costs.

_SMALLEST_DEPOSIT = 10
_DEPOSIT_RANGE = (0.8, 1.05)  # The same bar's costs take from a deposit, and its interest adds to it.
_EXACT = 0.002  # Commission on investing a deposit leaves it this close to the number in the code.
_ROUGH = 0.05  # The costs of rebalancing the whole account leave it this close.
_SAME_DEPOSIT = 0.01  # How much the typical deposit may differ between the two runs, through costs.
_SIMILAR_JUMP = 0.5  # How much a payment may differ between them, if it follows the price level.
_RECURRING_SHARE = 0.75  # Costs hide some payments. A leveraged strategy's jumps agree on under half.


class Payments(NamedTuple):
    """The finding that a script pays money in or out."""

    deposits: tuple[tuple[int, float], ...] = ()
    """The time, in microseconds, and the amount of each deposit. Empty if they could not be told exactly."""


@dataclass(frozen=True)
class _Account:
    """A script's account on prices that hardly move."""

    times: Times
    changes: Floats
    """The change on each bar, in the script's money."""
    returns: Floats
    is_dividend_day: _Mask

    @classmethod
    def of(cls, values: Floats, start: float, times: Times, dividend_days: Times) -> Self:
        before = np.append(start, values[:-1])
        changes = values - before
        returns = changes / np.maximum(np.abs(before), _SMALLEST_JUMP * abs(start))
        return cls(times, changes, returns, np.isin(times.astype("M8[D]"), dividend_days))


def find_payments(
    fetch: Callable[[Panel], Result | None],
    panel: Panel,
    numbers: Sequence[float],
    *,
    uses_plain_prices: bool,
) -> Payments | None:
    """Return the script's payments, or None if it seems to make none.

    `fetch` runs the script on a panel, and `numbers` are those that are typed into its code.
    """
    dividend_days = _dividend_days(panel.assets if uses_plain_prices else ())

    def flat_account(level: float, seed: int) -> _Account | None:
        result = fetch(_flatten(panel, level, seed, plain=uses_plain_prices))
        if (
            result is None
            or not result.times
            or len(result.times) != len(result.curve)
            or len(result.curve) % 8
        ):
            return None
        values = result.values * result.start
        return _Account.of(values, result.start, np.frombuffer(result.times, "<M8[us]"), dividend_days)

    with np.errstate(all="ignore"):
        first = flat_account(1, seed=0)
        if first is None or first.returns.min() < -_RUIN:
            return None
        return _classify_jumps(first, lambda: flat_account(_SECOND_PRICE_LEVEL, seed=1), numbers)


def _classify_jumps(
    first: _Account, run_again: Callable[[], _Account | None], numbers: Sequence[float]
) -> Payments | None:
    """Decide whether an account's jumps are payments. `run_again` gives it on other nearly flat prices."""
    amount, is_deposit = _typed_deposits(first, numbers)
    is_suspect = _suspect_jumps(first)
    if not amount and not is_suspect.any():
        return None
    second = run_again()
    if second is None:
        return Payments()
    if amount:
        _, is_deposit_again = _typed_deposits(second, [amount])
        first_share, second_share = (
            np.median(account.changes[mask]) / amount if mask.any() else 0
            for account, mask in ((first, is_deposit), (second, is_deposit_again))
        )
        is_scheduled = np.array_equal(first.times[is_deposit], second.times[is_deposit_again])
        if (
            is_scheduled
            and abs(first_share - second_share) < _SAME_DEPOSIT
            and not (is_suspect & ~is_deposit).any()
        ):
            return Payments(tuple((time, amount) for time in first.times[is_deposit].astype(int).tolist()))
        if is_scheduled or abs(first_share - 1) < _EXACT:  # The amount or the day depends on the prices.
            return Payments()
    # What a leveraged strategy earns on tiny moves differs between the two runs. A payment does not.
    again = dict(zip(second.times, second.returns, strict=True))
    ratios = [
        again.get(time, 0) / jump
        for time, jump in zip(first.times[is_suspect], first.returns[is_suspect], strict=True)
    ]
    recurs = bool(ratios) and (np.abs(np.array(ratios) - 1) < _SIMILAR_JUMP).mean() >= _RECURRING_SHARE
    return Payments() if recurs else None


def _typed_deposits(account: _Account, numbers: Sequence[float]) -> tuple[float, _Mask]:
    """Return the number in the code that the account's gains amount to, or 0, and the bars that gain it."""
    changes = account.changes
    best = (np.inf, 0.0, np.zeros(len(changes), bool))
    for amount in numbers:
        is_hit = (changes >= _DEPOSIT_RANGE[0] * amount) & (changes <= _DEPOSIT_RANGE[1] * amount)
        if amount < _SMALLEST_DEPOSIT or not (is_hit & ~account.is_dividend_day).any():
            continue
        error = float(np.median(np.abs(changes[is_hit] / amount - 1)))
        tolerance = _ROUGH if _FEWEST_REGULAR <= is_hit.sum() <= _SPARSE * len(changes) else _EXACT
        other_gains = (changes > (1 - _DEPOSIT_RANGE[0]) * amount) & ~is_hit & ~account.is_dividend_day
        if (
            error < min(tolerance, best[0])
            and not other_gains.any()
            and not _is_proportional(account, is_hit)
        ):
            best = (error, amount, is_hit)
    return best[1:]


def _suspect_jumps(account: _Account) -> _Mask:
    """Return the bars whose change is too large or too regular for interest or trading costs."""
    returns = np.where(account.is_dividend_day, 0, account.returns)
    is_gain = returns > _SMALLEST_JUMP
    is_repeated = _has_equal(account.changes)
    is_suspect = np.zeros(len(returns), bool)
    if not _is_proportional(account, is_gain):
        years = (account.times[-1] - account.times[0]) / np.timedelta64(365, "D")
        is_suspect |= returns > _LARGE_JUMP
        if returns[is_gain].sum() > _HIGHEST_INTEREST * max(years, 1):
            is_suspect |= is_gain
        elif (is_gain & is_repeated).mean() <= _SPARSE:
            is_suspect |= is_gain & is_repeated
    is_withdrawal = (returns < -_LARGE_JUMP) | (is_repeated & (returns < -_LARGEST_FEE))
    if (np.diff(account.times[is_withdrawal]) >= _MONTH).all():
        is_suspect |= is_withdrawal
    return is_suspect


def _is_proportional(account: _Account, is_gain: _Mask) -> bool:
    """Return whether gains are steadier as a share of the account, like interest, than as sums of money."""
    if is_gain.sum() < _FEWEST_REGULAR:
        return False
    as_share, as_money = (
        np.median(np.abs(np.diff(np.log(gains[is_gain])))) for gains in (account.returns, account.changes)
    )
    return bool(as_share < as_money / 2)


def _has_equal(values: Floats) -> _Mask:
    """Return which values are equal to another of the values."""
    order = np.argsort(values)
    equals_next = np.isclose(values[order][:-1], values[order][1:], rtol=_SAME_AMOUNT, atol=0)
    has_equal = np.zeros(len(values), bool)
    has_equal[order] = np.append(equals_next, False) | np.append(False, equals_next)
    return has_equal


def _flatten(panel: Panel, level: float, seed: int, *, plain: bool) -> Panel:
    """Return a panel in which each asset's plain or adjusted prices stay near `level` times their median."""
    random = np.random.default_rng(seed)
    factors = []
    for asset in panel.assets:
        prices = (asset.bars.frame.to_numpy(float) if plain else asset.values)[:, :4]
        closes = 1 + _TINY_MOVE * random.standard_normal(len(prices)).cumsum()
        opens = np.append(1, closes[:-1])
        highs, lows = np.maximum(opens, closes) + _TINY_MOVE, np.minimum(opens, closes) - _TINY_MOVE
        flat = level * np.median(prices[:, 3]) * np.column_stack([opens, highs, lows, closes])
        factors.append(np.column_stack([np.where(prices > 0, flat / prices, 1), np.ones(len(prices))]))
    return panel.altered(factors)


def _dividend_days(assets: Sequence[Asset]) -> Times:
    """Return the days on which a script that uses plain prices may credit itself with a dividend."""
    days = [np.array([], "M8[D]")]
    for asset in assets:
        if asset.dividend_factors is not None:
            pays = np.abs(np.diff(np.log(asset.dividend_factors))) > _SMALLEST_DIVIDEND
            days.append(asset.times[1:][pays].astype("M8[D]"))
    return np.concatenate(days)
