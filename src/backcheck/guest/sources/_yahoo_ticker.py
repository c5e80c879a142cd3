"""Imitates yfinance's `Ticker`, as far as its answers follow from a symbol's bars."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from backcheck.guest.sources._yahoo_history import History

_ACTIONS = ["Dividends", "Stock Splits", "Capital Gains"]


class _Facts(dict[str, Any]):
    """What `info` or `fast_info` knows. The user is told of any other fact that the script looks for."""

    def __init__(self, owner: str, facts: dict[str, Any], remark: Callable[[str], None]) -> None:
        super().__init__(facts)
        self._owner = owner
        self._remark = remark

    def __missing__(self, key: str) -> Any:
        first, *later = str(key).split("_")
        if (in_camel_case := first + "".join(map(str.title, later))) in self:
            return self[in_camel_case]
        self._remark(f"yfinance's {self._owner} has no {key!r:.40} here, since prices do not tell it.")
        raise KeyError(key)

    def get(self, key: str, default: Any = None) -> Any:
        try:
            return self[key]
        except KeyError:
            return default

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or (value := self.get(name)) is None:
            raise AttributeError(name)
        return value


def ticker_class(yahoo: History) -> type:
    """Return the class `Ticker`, bound to one run's bars."""

    class Ticker:
        def __init__(self, ticker: str, session: object = None, **_: object) -> None:
            self.ticker = ticker.upper()

        def history(self, period: str | None = yahoo.default_period, *arguments: Any, **options: Any) -> Any:
            return yahoo.bars(self.ticker, period, *arguments, **options)

        def get_actions(self, period: str = "max", **_: object) -> pd.DataFrame:
            actions: pd.DataFrame = self.history(period).filter(_ACTIONS)
            return actions[actions.any(axis=1)]

        def get_dividends(self, period: str = "max", **_: object) -> Any:
            return self._action("Dividends", period)

        def get_splits(self, period: str = "max", **_: object) -> Any:
            return self._action("Stock Splits", period)

        def get_capital_gains(self, period: str = "max", **_: object) -> Any:
            return self._action("Capital Gains", period)

        def _action(self, name: str, period: str) -> Any:
            yahoo.remark_if_missing(self.ticker, name)
            amounts = self.get_actions(period).reindex(columns=[name], fill_value=0.0)[name]
            return amounts[amounts != 0]

        def get_info(self, **_: object) -> _Facts:
            """Return only the symbol and its names, since a price file holds no other facts."""
            return _Facts(
                "info", dict.fromkeys(["symbol", "shortName", "longName"], self.ticker), yahoo.remark
            )

        def get_fast_info(self, **_: object) -> _Facts:
            days = self.history("5d", auto_adjust=False)
            names = {"open": "Open", "dayHigh": "High", "dayLow": "Low", "lastPrice": "Close"}
            facts = {name: days[column].iloc[-1] for name, column in names.items()}
            facts |= {"lastVolume": days["Volume"].iloc[-1], "previousClose": days["Close"].iloc[-2]}
            return _Facts("fast_info", facts | {"timezone": str(days.index.tz)}, yahoo.remark)

        actions, dividends, splits = property(get_actions), property(get_dividends), property(get_splits)
        capital_gains, info, fast_info = (
            property(get_capital_gains),
            property(get_info),
            property(get_fast_info),
        )

        def __getattr__(self, name: str) -> Any:
            yahoo.refuse("yfinance.Ticker", name)

    return Ticker
