"""Calling a `weights(bars)` function on many assets: the parent's side."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import numpy.typing as npt
from pydantic import BaseModel, FiniteFloat

from backcheck.engine._failures import Failure, failure_of_call, failure_of_stop, timed_out
from backcheck.engine._libraries import strategy_preload
from backcheck.engine._report import Raised
from backcheck.engine._workers import Workers
from backcheck.sandbox import Limits

if TYPE_CHECKING:
    import pandas as pd

_HANDLER = "backcheck.guest.weights:run"
_SHAPE = (
    "weights(bars) gets a dict that maps Open, High, Low, Close and Volume to frames of dates by symbols, "
    "and returns a frame of the same shape."
)
_HINTS = {
    "timeout": "Do less in weights(), and compute on whole columns at once.",
    "import_error": "Import only NumPy, pandas, SciPy, scikit-learn and the standard library.",
}


@dataclass(frozen=True)
class Weights:
    """A finite weight for each date and symbol, or a failure."""

    values: npt.NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 0)))
    claim: float | None = None
    """`CLAIMED_SHARPE` after the call, if that was a finite number."""
    failure: Failure | None = None


class _Report(BaseModel):
    raised: Raised | None = None
    claim: FiniteFloat | None = None


def call_weights(
    workers: Workers,
    code: str,
    bars: Mapping[str, "pd.DataFrame"],
    first_row: int,
    limits: Limits,
    timeout: float,
) -> Weights:
    close = bars["Close"]
    request = {
        "code": code,
        "fields": list(bars),
        "dates": close.index.to_numpy("M8[us]").astype(int).tolist(),
        "symbols": list(close.columns),
        "first_row": first_row,
        "seconds": timeout,
    }
    tables = (frame.to_numpy("<f8").tobytes() for frame in bars.values())
    payload = b"".join([json.dumps(request).encode(), b"\n", *tables])
    outcome = workers.run(_HANDLER, (payload,), limits, strategy_preload(code, needs_pandas=True))
    if outcome.stop:
        return _failed(failure_of_stop(outcome.stop, limits, timeout))
    header, _, packed = (outcome.result or b"").partition(b"\n")
    try:
        report = _Report.model_validate_json(header)
        if report.raised:
            return _failed(_failure_of(report.raised, timeout))
        values = np.frombuffer(packed, "<f8").reshape(len(close) - first_row, close.shape[1])
    except ValueError:
        return _failed(Failure("forged_result", "The code overwrote the record of its own run.", _SHAPE))
    if outcome.own_seconds > timeout:  # The code caught the alarm and went on.
        return _failed(timed_out(timeout))
    if not np.isfinite(values).all():
        hint = "Guard each division, or replace infinite values with 0."
        return Weights(failure=Failure("invalid_signal", "Some weights are infinite.", hint))
    return Weights(values, report.claim)


def _failure_of(raised: Raised, timeout: float) -> Failure:
    if raised.type == "WeightsError":
        return Failure("invalid_signal", f"There are no weights: {raised.message}.", _SHAPE)
    failure = failure_of_call(raised, timeout)
    if raised.type in ("FileNotFoundError", "PermissionError"):
        return replace(failure, name="forbidden_operation")
    return failure


def _failed(failure: Failure) -> Weights:
    """The engine's usual hints speak of Backtrader."""
    hint = _HINTS.get(failure.name, f"{_SHAPE} It has no files, network or other programs.")
    return Weights(failure=failure if failure.name == "resource_limit" else replace(failure, hint=hint))
