"""Defines the plain data in which the host sends prices into the sandbox."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt


@dataclass(frozen=True)
class Prices:
    """One asset's bars. Arrays travel as bytes, since the sandbox may have another release of NumPy."""

    packed_times: bytes
    packed_values: bytes
    zone: str
    is_intraday: bool
    are_instants: bool
    """True if the times are in UTC, and False if they are local times in the time zone `zone`."""
    actions: dict[str, bytes]
    """Each bar's dividends, splits and capital gains under yfinance's names, as far as they are known."""
    price_hint: int
    """The number of decimals to which yfinance rounds."""
    complete_until: str | None
    """The local time up to which a cached Yahoo download is complete.

    If the script asks for later bars, the host refreshes the download.
    """
    bar_count: int | None = None
    """How many of the bars the script may see, if an experiment withholds the later ones."""

    @property
    def times(self) -> npt.NDArray[np.datetime64]:
        return np.frombuffer(self.packed_times, "M8[us]")

    def values(self, multipliers: npt.NDArray[np.float64] | None) -> npt.NDArray[np.float64]:
        """Return each bar's open, high, low, close, volume and Adj Close."""
        values = np.frombuffer(self.packed_values).reshape(-1, 6)
        return values.copy() if multipliers is None else values * multipliers


class Assets(Sequence[Prices]):
    """The assets that have entered a run so far, in the order of the host's panel.

    Each is asked of the host only when it is first needed, since a program may have hundreds.
    """

    def __init__(self, ask_altered: Callable[[str, str], Any]) -> None:
        self._ask = ask_altered
        self._answers: dict[tuple[str, str], Any] = {}
        self._has_inputs = False

    def refresh(self) -> None:
        """Forget what the host has said, since a further input may have added or lengthened an asset."""
        self._answers.clear()
        self._has_inputs = True

    def __len__(self) -> int:
        return int(self._answer("asset_count"))

    def __iter__(self) -> Iterator[Prices]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> Prices:  # type: ignore[override]
        prices: Prices = self._answer("prices", str(index))[0]
        return prices

    @property
    def most_bars(self) -> int:
        """The number of bars of the longest asset, or 1 before any input."""
        return int(self._answer("most_bars")) if self._has_inputs else 1

    def multipliers(self, index: int) -> npt.NDArray[np.float64] | None:
        """Return this run's multiplier for each bar and column of `Prices.values`, or None for no change."""
        packed = self._answer("prices", str(index))[1]
        return None if packed is None else np.frombuffer(packed).reshape(-1, 6)

    def _answer(self, kind: str, name: str = "") -> Any:
        if (kind, name) not in self._answers:
            self._answers[kind, name] = self._ask(kind, name)
        return self._answers[kind, name]
