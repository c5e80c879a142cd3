"""Detects deposits and withdrawals, together called payments, in a script that computes its own equity curve.

Payments must not be counted as profit or loss. To find them, the script is run on nearly flat prices, on
which trading earns nothing. A jump in the account's value is then a payment, unless it is interest, a
dividend or a cost. A second run, at another price level, confirms the payments. Plain prices are not adjusted
for dividends.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import numpy.typing as npt

from backcheck.engine import Result
from backcheck.market import Asset, Floats, Panel, Times

_Mask = npt.NDArray[np.bool_]

# The smallest jump, as a fraction of the account. Trading on flat prices earns far less.
_MIN_JUMP = 1e-5
# Two jumps are the same amount if they agree within this relative tolerance.
_AMOUNT_TOLERANCE = 1e-4
# The smallest dividend, as a fraction of the price. Smaller changes in Adj Close / Close come from rounding.
_MIN_DIVIDEND = 1e-4

_LARGE_JUMP = 0.03  # As a fraction of the account. No cost or interest is this large on one bar.
# Losing more than this fraction on one bar of flat prices implies huge leverage, as from volatility
# targeting. Payments cannot be detected in such a script.
_MAX_LOSS = 0.5
_MAX_INTEREST_RATE = 0.12  # Per year.
# Regular payments occur on at most this fraction of bars. More frequent gains are taken for interest.
_MAX_PAYMENT_FREQUENCY = 0.3
_MIN_REGULAR_COUNT = 3
_MAX_FEE = 0.002  # Equal losses up to this fraction of the account may be a broker's fee.
# Losses that come more often than about monthly are taken for trading costs.
_MIN_WITHDRAWAL_SPACING = np.timedelta64(25, "D")

_MIN_DEPOSIT = 10  # In the script's currency.
# A deposit raises the account by between these multiples of its amount. The jump is not exact, because the
# same bar may have costs or interest.
_DEPOSIT_RANGE = (0.8, 1.05)
# Relative tolerances for matching a jump to a numeric literal in the script. The tight tolerance allows for
# commission on the deposit. The loose tolerance applies to regular deposits, and allows for the cost of
# rebalancing the whole account.
_TIGHT_TOLERANCE = 0.002
_LOOSE_TOLERANCE = 0.05
# The relative tolerance between the median deposits of the two runs, whose costs may differ.
_DEPOSIT_TOLERANCE = 0.01
# A jump recurs if the second run has a jump on the same bar, within this relative tolerance. The tolerance is
# wide because a payment may depend on the price level.
_JUMP_TOLERANCE = 0.5
# Jumps are payments if at least this fraction of them recur. It is below 1 because costs hide some payments.
# Of the jumps that come from leveraged trading, fewer than half recur.
_MIN_RECURRING_FRACTION = 0.75


class Payments(NamedTuple):
    """The payments of a script that is known to make some."""

    deposits: tuple[tuple[int, float], ...] = ()
    """The time (microseconds since 1970) and amount of each deposit. Empty if the amounts are unknown."""


@dataclass(frozen=True)
class _Account:
    """A script's account on prices that hardly move."""

    times: Times
    changes: Floats
    """The change in the account's value on each bar, in the script's currency."""
    returns: Floats
    is_dividend_day: _Mask

    @classmethod
    def of(cls, values: Floats, start: float, times: Times, dividend_days: Times) -> Self:
        before = np.append(start, values[:-1])
        changes = values - before
        returns = changes / np.maximum(np.abs(before), _MIN_JUMP * abs(start))
        return cls(times, changes, returns, np.isin(times.astype("M8[D]"), dividend_days))


def find_payments(
    fetch_flat: Callable[[int], Result | None],
    panel: Panel,
    numbers: Sequence[float],
    *,
    uses_plain_prices: bool,
) -> Payments | None:
    """Return the script's payments, or None if it seems to make none.

    `panel` holds the real bars of all assets. `fetch_flat` returns the script's equity curve in the first
    (0) or the second (1) run on flat prices.
    `numbers` are the numeric literals in the script, one of which may be the amount of a deposit.
    """
    dividend_days = _dividend_days(panel.assets if uses_plain_prices else ())

    def run_on_flat_prices(number: int) -> _Account | None:
        result = fetch_flat(number)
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
        first = run_on_flat_prices(0)
        if first is None or first.returns.min() < -_MAX_LOSS:
            return None
        return _classify_jumps(first, lambda: run_on_flat_prices(1), numbers)


def _classify_jumps(
    first: _Account, run_again: Callable[[], _Account | None], numbers: Sequence[float]
) -> Payments | None:
    """Return the payments among an account's jumps, or None. `run_again` makes the second run."""
    amount, is_deposit = _deposits_matching_literal(first, numbers)
    is_suspect = _suspect_jumps(first)
    if not amount and not is_suspect.any():
        return None
    second = run_again()
    if second is None:
        return Payments()
    if amount:
        _, is_deposit_again = _deposits_matching_literal(second, [amount])
        first_ratio, second_ratio = (
            np.median(account.changes[mask]) / amount if mask.any() else 0
            for account, mask in ((first, is_deposit), (second, is_deposit_again))
        )
        has_same_dates = np.array_equal(first.times[is_deposit], second.times[is_deposit_again])
        if (
            has_same_dates
            and abs(first_ratio - second_ratio) < _DEPOSIT_TOLERANCE
            and not (is_suspect & ~is_deposit).any()
        ):
            return Payments(tuple((time, amount) for time in first.times[is_deposit].astype(int).tolist()))
        # There are deposits, but their amounts or their dates depend on the prices.
        if has_same_dates or abs(first_ratio - 1) < _TIGHT_TOLERANCE:
            return Payments()
    # What a leveraged strategy earns on tiny moves differs between the two runs. A payment does not.
    second_returns = dict(zip(second.times, second.returns, strict=True))
    ratios = [
        second_returns.get(time, 0) / jump
        for time, jump in zip(first.times[is_suspect], first.returns[is_suspect], strict=True)
    ]
    is_recurring = (
        bool(ratios) and (np.abs(np.array(ratios) - 1) < _JUMP_TOLERANCE).mean() >= _MIN_RECURRING_FRACTION
    )
    return Payments() if is_recurring else None


def _deposits_matching_literal(account: _Account, numbers: Sequence[float]) -> tuple[float, _Mask]:
    """Find which of `numbers` best explains the account's gains as deposits.

    Return that amount and a mask of the bars with a deposit. The amount is 0 if no number fits.
    """
    changes = account.changes
    # The relative error, the amount, and the bars that gain that amount.
    best = (np.inf, 0.0, np.zeros(len(changes), bool))
    for amount in numbers:
        is_match = (changes >= _DEPOSIT_RANGE[0] * amount) & (changes <= _DEPOSIT_RANGE[1] * amount)
        if amount < _MIN_DEPOSIT or not (is_match & ~account.is_dividend_day).any():
            continue
        error = float(np.median(np.abs(changes[is_match] / amount - 1)))
        tolerance = (
            _LOOSE_TOLERANCE
            if _MIN_REGULAR_COUNT <= is_match.sum() <= _MAX_PAYMENT_FREQUENCY * len(changes)
            else _TIGHT_TOLERANCE
        )
        other_gains = (changes > (1 - _DEPOSIT_RANGE[0]) * amount) & ~is_match & ~account.is_dividend_day
        if (
            error < min(tolerance, best[0])
            and not other_gains.any()
            and not _is_proportional(account, is_match)
        ):
            best = (error, amount, is_match)
    return best[1:]


def _suspect_jumps(account: _Account) -> _Mask:
    """Return the bars whose change is too large or too regular for interest or trading costs."""
    returns = np.where(account.is_dividend_day, 0, account.returns)
    is_gain = returns > _MIN_JUMP
    is_repeated = _is_duplicated(account.changes)
    is_suspect = np.zeros(len(returns), bool)
    if not _is_proportional(account, is_gain):
        years = (account.times[-1] - account.times[0]) / np.timedelta64(365, "D")
        is_suspect |= returns > _LARGE_JUMP
        if returns[is_gain].sum() > _MAX_INTEREST_RATE * max(years, 1):
            is_suspect |= is_gain
        elif (is_gain & is_repeated).mean() <= _MAX_PAYMENT_FREQUENCY:
            is_suspect |= is_gain & is_repeated
    is_withdrawal = (returns < -_LARGE_JUMP) | (is_repeated & (returns < -_MAX_FEE))
    if (np.diff(account.times[is_withdrawal]) >= _MIN_WITHDRAWAL_SPACING).all():
        is_suspect |= is_withdrawal
    return is_suspect


def _is_proportional(account: _Account, is_gain: _Mask) -> bool:
    """Return whether the gains look like interest: a steady fraction of the account, not a steady amount."""
    if is_gain.sum() < _MIN_REGULAR_COUNT:
        return False
    relative_variation, absolute_variation = (
        np.median(np.abs(np.diff(np.log(gains[is_gain])))) for gains in (account.returns, account.changes)
    )
    return bool(relative_variation < absolute_variation / 2)


def _is_duplicated(values: Floats) -> _Mask:
    """Return which values are equal to another of the values."""
    order = np.argsort(values)
    equals_next = np.isclose(values[order][:-1], values[order][1:], rtol=_AMOUNT_TOLERANCE, atol=0)
    has_equal = np.zeros(len(values), bool)
    has_equal[order] = np.append(equals_next, False) | np.append(False, equals_next)
    return has_equal


def _dividend_days(assets: Sequence[Asset]) -> Times:
    """Return the days on which a script that uses plain prices may credit itself with a dividend."""
    days = [np.array([], "M8[D]")]
    for asset in assets:
        if asset.dividend_factors is not None:
            has_dividend = np.abs(np.diff(np.log(asset.dividend_factors))) > _MIN_DIVIDEND
            days.append(asset.times[1:][has_dividend].astype("M8[D]"))
    return np.concatenate(days)
