"""Checks what a `strategy(df)` function or a `weights(bars)` function returned in the sandbox."""

from dataclasses import dataclass, field, replace

import numpy as np
import numpy.typing as npt

from backcheck.engine._failures import INVALID_REPORT, Failure, failure_of_call, timed_out
from backcheck.engine._notes import Notes
from backcheck.engine._report import Raised, SignalReport, WeightsReport

_BYTES_PER_FLOAT = 8
_WEIGHTS_USAGE = (
    "weights(bars) gets a dict that maps Open, High, Low, Close and Volume to frames of dates by symbols, "
    "and returns a frame of the same shape."
)
_WEIGHTS_HINTS = {
    "timeout": "Do less in weights(), and compute on whole columns at once.",
    "import_error": "Import only NumPy, pandas, SciPy, scikit-learn and the standard library.",
}


@dataclass(frozen=True)
class Call:
    """The result of a `strategy(df)` function: a number for each bar, or a failure."""

    signal: npt.NDArray[np.float64] | None
    failure: Failure | None = None
    notes: Notes = field(default_factory=Notes)
    """Hashes of the values that the function assigned, if the caller asked for them."""
    seconds: float = 0
    own_result: str | None = None
    """If the function returned a table with returns or equity that it computed, the name of that column."""


@dataclass(frozen=True)
class Weights:
    """The result of a `weights(bars)` function: a finite weight for each date and symbol, or a failure."""

    values: npt.NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 0)))
    claim: float | None = None
    """The Sharpe ratio that the code claims in its global `CLAIMED_SHARPE`, if that is a finite number."""
    failure: Failure | None = None


def check_signal(report: SignalReport | Failure, length: int, *, seconds: float, timeout: float) -> Call:
    """Return the signal if it has one number for each of `length` bars. `seconds` is the run time."""
    if isinstance(report, Failure):
        return Call(None, report)
    if report.raised:
        return Call(None, failure_of_call(report.raised, timeout), own_result=report.own_result)
    if len(report.signal) != length * _BYTES_PER_FLOAT:
        return Call(None, INVALID_REPORT)
    signal = np.frombuffer(report.signal, "<f8")
    if np.isnan(signal).any():
        return Call(None, INVALID_REPORT)
    return Call(signal, None, report.notes, seconds, report.own_result)


def check_weights(
    report: WeightsReport | Failure, shape: tuple[int, int], *, seconds: float, timeout: float
) -> Weights:
    """Return the portfolio weights if they are finite and have this `shape`. `seconds` is the run time."""
    if isinstance(report, Failure):
        return _failed_weights(report)
    if report.raised:
        return _failed_weights(_failure_of_weights(report.raised, timeout))
    if len(report.weights) != shape[0] * shape[1] * _BYTES_PER_FLOAT:
        return _failed_weights(INVALID_REPORT)
    # The timeout is raised inside the code as an exception, which the code may have caught and ignored.
    if seconds > timeout:
        return _failed_weights(timed_out(timeout))
    values = np.frombuffer(report.weights, "<f8").reshape(shape)
    if not np.isfinite(values).all():
        hint = "Guard each division, or replace infinite values with 0."
        return Weights(failure=Failure("invalid_signal", "Some weights are infinite.", hint))
    return Weights(values, report.claim)


def _failure_of_weights(raised: Raised, timeout: float) -> Failure:
    if raised.type == "WeightsError":
        return Failure("invalid_signal", f"There are no weights: {raised.message}.", _WEIGHTS_USAGE)
    failure = failure_of_call(raised, timeout)
    if raised.type in ("FileNotFoundError", "PermissionError"):
        return replace(failure, name="forbidden_operation")
    return failure


def _failed_weights(failure: Failure) -> Weights:
    """Wrap a failure in `Weights`, replacing its hint about Backtrader with a hint about `weights`."""
    if failure.name == "resource_limit":
        return Weights(failure=failure)
    hint = _WEIGHTS_HINTS.get(failure.name, f"{_WEIGHTS_USAGE} It has no files, network or other programs.")
    return Weights(failure=replace(failure, hint=hint))
