"""Defines a reference: the address of a numeric series in a user's script, valid from one run to the next."""

import re
from typing import Literal, NamedTuple, TypeAlias

from backcheck.guest.location import Location

Framework: TypeAlias = Literal["pandas", "backtrader", "backtesting.py", "vectorbt", "bt"]
Kind: TypeAlias = Literal[
    "variable", "earlier", "run", "product", "sum", "plot", "file", "tear_sheet", "history", "account"
]
Alignment: TypeAlias = Literal["as_counted", "ends_on_last_row", "ends_before_last_row", "unknown"]
"""How the row numbers of a loop lie on the rows of its table."""
_VERBS = {"product": "compounds", "sum": "sums", "plot": "plots", "file": "writes", "tear_sheet": "analyses"}
_MAX_KEY_LENGTH = 200


class Part(NamedTuple):
    """One step of a path into a script's data.

    For example, `frames['SPY'].equity` has a name, a key and an attribute.
    """

    kind: Literal["name", "key", "index", "attribute", "row_sum", "column", "group"]
    """A "key" is a string subscript, and an "index" is any other subscript.

    A "row_sum" is the total of each row of a table. A "column" selects one portfolio from a vectorbt backtest
    of several, because that is vectorbt's word for it. A DataFrame's `df['equity']` is a "key". A "group"
    selects the rows of one ticker or strategy from a long table.
    """
    text: str = ""

    @classmethod
    def subscript(cls, key: object) -> "Part":
        if isinstance(key, str):
            return cls("key", key[:_MAX_KEY_LENGTH].encode(errors="replace").decode())
        return cls("index", repr(key)[:_MAX_KEY_LENGTH])

    def __str__(self) -> str:
        formats = {
            "name": "{}",
            "key": "[{!r}]",
            "index": "[{}]",
            "attribute": ".{}",
            "row_sum": ".sum(axis=1)",
            "column": ", column {}",
            "group": "[rows of {}]",
        }
        return formats[self.kind].format(self.text)


Path: TypeAlias = tuple[Part, ...]


class Reference(NamedTuple):
    """The place where a series is kept. `str()` gives the name that users see, and that `--equity` takes.

    | kind | the series |
    | --- | --- |
    | variable | what `path` holds when the script ends, or when a call of `function` ends |
    | earlier | what `path` held when the statement at `location` ran, before the script overwrote it |
    | run | the account of a backtest that a framework ran |
    | product, sum | what pandas was asked to compound or to add up at `location` |
    | plot, file, tear_sheet | what the statement at `location` plotted, wrote, or gave to a library |
    | history | the successive values of `path`, or the items added to it, in the loop at `location` |
    | account | cash (`path`) + share count (`shares`) * the bar's close, in the loop at `location` |
    """

    kind: Kind
    path: Path = ()
    function: str = ""
    location: Location | None = None
    occurrence: int | None = None
    """Which repetition produced the series: 1 for the first, 2 for the second, and so on.

    What repeats is a function call, a framework's backtest, or a whole loop from start to end. `str()` shows
    the second as "call 2" for a variable, "run 2" for a backtest, and "pass 2" for the other kinds.
    It is None if no number is needed to identify the series.
    """
    framework: Framework = "pandas"
    shares: Path = ()
    """For an account, the variable that holds the number of shares."""
    is_adjusted: bool = False
    """True if an account's shares are valued at adjusted closes."""
    is_unsold: bool = False
    """True if an account ignores any sale of its shares that the script makes after the loop.

    The last value is then the cash plus the shares' worth at the last close. If False, and there is such a
    sale, the last value is the cash after that sale.
    """
    alignment: Alignment = "as_counted"

    @property
    def name(self) -> str:
        """The variable names and keys in the reference, such as `df['equity']` or `cash + shares`."""
        return " + ".join("".join(map(str, path)) for path in (self.path, self.shares) if path)

    @property
    def is_in_loop(self) -> bool:
        return self.kind in ("history", "account")

    @property
    def is_shown(self) -> bool:
        return self.kind in ("plot", "file", "tear_sheet")

    def is_same(self, reference: "Reference") -> bool:
        """Return whether two references are equal, when a sole occurrence counts as the first."""
        return self._replace(occurrence=self.occurrence or 1) == reference._replace(
            occurrence=reference.occurrence or 1
        )

    def extended(self, part: Part) -> "Reference":
        return self._replace(path=(*self.path, part))

    def is_sibling(self, reference: "Reference") -> bool:
        """Return whether two references differ only in subscripts, digits, location and occurrence.

        That is true of the backtests of one parameter search, such as `results[10]` and `results[20]`.
        """
        return self._sibling_pattern() == reference._sibling_pattern()

    def _sibling_pattern(self) -> "Reference":
        """Return a copy with no location or occurrence, and with no subscripts or digits in its path."""
        named = (part for part in self.path if part.kind not in ("key", "index", "column", "group"))
        path = tuple(Part(part.kind, re.sub(r"\d", "", part.text)) for part in named)
        return self._replace(path=path, location=None, occurrence=None)

    def __str__(self) -> str:
        if self.kind == "run":
            return f"run {self.occurrence} of {self.framework}{self.name}"
        file, line = self.location or ("", 0)
        place = f"line {line} of {file}" if file else f"line {line}"
        scope = f" in {self.function}()" if self.function else ""
        if self.kind == "variable":
            text = self.name + scope
        elif self.kind == "earlier":
            text = f"{self.name}{scope}, as it is on {place}"
        elif self.kind == "history":
            text = f"{self.name}{scope}, over the loop on {place}"
        elif self.kind == "account":
            price = "adjusted close" if self.is_adjusted else "close"
            text = f"{self.name} * {price}{scope}, over the loop on {place}"
        else:
            text = f"what {place} {_VERBS[self.kind]}{self.name}"
        if self.occurrence:
            text += f", {'call' if self.kind == 'variable' else 'pass'} {self.occurrence}"
        return f"{text}, unsold" if self.is_unsold else text
