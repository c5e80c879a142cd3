"""Works out which assets a dated table holds side by side, and what each of its columns of numbers is.

Titles are used where they are known, and the numbers decide the rest. A column ends up as a field of an
asset's bars, as derived from those bars, or as a series that is no price.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Literal, TypeAlias

import numpy as np

from backcheck.market._asset import Floats
from backcheck.market._columns import PRICES, best_positions, match_columns
from backcheck.market._rows import ACTIONS
from backcheck.market.inputs._derived import CLOSE, FIELDS, QUOTE_WORD, Link, find_link
from backcheck.market.inputs._statistics import (
    find_bar_fields,
    is_near,
    may_be_prices,
    moves_like_prices,
    return_scale,
    typical_move,
)

_FIELD_WORDS = re.compile(r"(?i)adj(usted)?(?=[\W_]*close)|close|open|high|low|volume|price")
_QUOTE_TITLE = re.compile(r"(?i)\W*(bid|ask|offer|mid|vwap|adj|adjusted|b|a)")
_RETURN_WORD = re.compile(
    r"(?i)return|(?<![a-z])(rets?|retx|pct|rendite\w*|rendement\w*|retorno\w*|getiri)(?![a-z])|收益"
)
_PREDICTION_WORD = re.compile(r"(?i)signal|predict|forecast|yhat|(?<![a-z])(preds?|prob\w*|scores?)(?![a-z])")
_NO_PRICE_WORD = re.compile(
    rf"{_PREDICTION_WORD.pattern}|sentiment|weight|position|yield|inflation|unemploy|volume|market.?cap|"
    r"(?<![a-z])(rates?|cpi\w*|gdp\w*|pmi|dgs|dtb|fedfunds|unrate|rf|rsi|mfi|atr|adx|macd|obv|"
    r"[se]?ma(?=[_\d])|shares|eps|pe|funding|interest)(?![a-z])"
)
_TICKER = re.compile("[A-Z]{1,4}")
_MIN_WIDE_ASSETS = 4  # Among this many prices, a title such as RF or ATR is a ticker too.
_MAX_ASSETS_TO_DERIVE_FROM = 12  # Trying each column against each asset of a wider table would be slow.

Evidence: TypeAlias = Literal["bars", "prices", "named_returns", "returns", "positive"]
"""Why some columns may be an asset, from the surest reason to the weakest.

| evidence | the columns |
| --- | --- |
| bars | have a close, by its title or by their ordering |
| prices | are one column that moves like a price |
| named_returns, returns | are one column that looks like returns, and is or is not named so |
| positive | are one column of positive numbers that change often |
"""


@dataclass
class AssetColumns:
    """The columns of one asset."""

    symbol: str
    """The name that the titles give it, or "" if they give none."""
    fields: dict[str, int]
    """The column of each field. For returns, "close" is their column."""
    evidence: Evidence = "bars"
    links: list[Link] = field(default_factory=list)
    named_field: str = "close"
    """What the name of its table says that a lone column holds. A project may keep a table for each field."""

    def __post_init__(self) -> None:
        for name, column in self.fields.items():
            if self.links and column == self.links[0].column:
                continue
            if name in FIELDS:
                self.links.append(Link(column, "level", FIELDS.index(name)))
            elif name != "splits":  # A payout keeps its yield.
                self.links.append(Link(column, "level", CLOSE, -1))


@dataclass
class Layout:
    """What a table's columns of numbers hold."""

    assets: list[AssetColumns]
    series: list[int]


def find_layout(titles: list[str], tickers: list[str], columns: dict[int, Floats], name: str) -> Layout:
    """Return the layout of a table named `name`. `columns` has a sample of its numbers, oldest first."""
    names = full_titles(titles, tickers)
    with np.errstate(all="ignore"):
        bars = _find_bars(titles, tickers, columns)
        layout = Layout(list(bars) or _lone_prices(names, columns, name), [])
        has_prices = bool(layout.assets)
        taken = {column for asset in layout.assets for column in asset.fields.values()}
        for position, values in columns.items():
            title = names[position]
            if position in taken:
                continue
            if derived := _derive(position, title, columns, layout.assets):
                derived[0].links.append(derived[1])
            elif bars and title and not _NO_PRICE_WORD.search(title) and moves_like_prices(values):
                layout.assets.append(AssetColumns(title, {"close": position}, "prices"))
            elif not bars and (returns := _as_returns(position, title, values, name)):
                layout.assets.append(returns)
            elif not has_prices and may_be_prices(values):
                layout.assets.append(AssetColumns(title, {"close": position}, "positive"))
            else:
                layout.series.append(position)
    return layout


def full_titles(titles: Sequence[str], tickers: Sequence[str]) -> list[str]:
    """Return each column's title, after its ticker if the header has two levels."""
    return [f"{ticker} {title}".strip() for ticker, title in zip_longest(tickers, titles, fillvalue="")]


def _find_bars(titles: list[str], tickers: list[str], columns: dict[int, Floats]) -> list[AssetColumns]:
    assets = [
        AssetColumns(symbol, fields)
        for symbol, positions in _side_by_side(titles, tickers, list(columns)).items()
        if (fields := _bar_fields(titles, {position: columns[position] for position in positions}))
    ]
    if len(assets) > 1 and not tickers and any(not asset.symbol or len(asset.fields) > 1 for asset in assets):
        # Beside whole bars, a lone column such as Next_Close is more often derived from them than an asset.
        return [asset for asset in assets if not asset.symbol or len(asset.fields) > 1]
    return [
        asset
        for asset in assets
        if len(asset.fields) > 1 or not _PREDICTION_WORD.search(titles[asset.fields["close"]])
    ]


def _side_by_side(titles: list[str], tickers: list[str], positions: list[int]) -> dict[str, list[int]]:
    """Group columns by their asset, which a second level names, or else titles such as SPY_Close."""
    groups: dict[str, list[int]] = {}
    if tickers:
        for position in positions:
            groups.setdefault(tickers[position].strip(), []).append(position)
        return groups
    matches = match_columns(titles)
    closes = [
        match.position
        for match in matches.get("close", matches.get("adj_close", []))
        if "close" in titles[match.position].lower()
    ]
    symbols = [_symbol_in(titles[position]) for position in closes]
    if len(closes) < 2 or any(map(_QUOTE_TITLE.fullmatch, symbols)):
        return {"": positions}
    seen: dict[str, int] = {}
    for position in positions:
        # Where titles simply repeat, the second Close belongs with the second Open.
        seen[titles[position]] = count = seen.get(titles[position], 0) + 1
        symbol = _symbol_in(titles[position])
        if symbol in symbols:
            groups.setdefault(symbol if count == 1 else f"{symbol} {count}".strip(), []).append(position)
    return groups


def _symbol_in(title: str) -> str:
    return _FIELD_WORDS.sub("", title).strip(" _.-:()")


def _bar_fields(titles: list[str], columns: dict[int, Floats]) -> dict[str, int]:
    """Return the position of each field of one asset's bars, or nothing if the columns hold no bars."""
    positions = [position for position, values in columns.items() if not np.isnan(values).all()]
    fields = {}
    for name, matches in match_columns([titles[position] for position in positions]).items():
        # MetaTrader 5 writes two volume columns, and one may be all zeros.
        filled = [match for match in matches if (columns[positions[match.position]] > 0).any()]
        if name in (*FIELDS, *ACTIONS):
            fields[name] = positions[best_positions(filled or matches)[0]]
    if "close" not in fields and "adj_close" in fields:
        fields["close"] = fields.pop("adj_close")
    if "close" in fields and _TICKER.fullmatch(titles[fields["close"]].upper()) and len(positions) > 2:
        # C, O, LOW and LAST may be tickers, so the numbers must confirm them.
        prices = (columns[fields[name]] for name in PRICES if name in fields)
        is_confirmed = all(is_near(values, columns[fields["close"]]) for values in prices)
        if not is_confirmed or (len(titles[fields["close"]]) == 1 and len(fields.keys() & PRICES) < 3):
            fields = {}
    if not fields.keys() >= set(PRICES):
        fields = _with_ordered_fields(fields, columns)
    if "close" not in fields:
        quotes = [
            position
            for position in positions
            if QUOTE_WORD.search(titles[position]) and may_be_prices(columns[position])
        ]
        return (
            fields | {"close": quotes[0]} if quotes and len(positions) <= _MAX_ASSETS_TO_DERIVE_FROM else {}
        )
    return fields


def _with_ordered_fields(titled: dict[str, int], columns: dict[int, Floats]) -> dict[str, int]:
    """Return the fields by the ordering of the numbers, if that shows more prices than the titles do."""
    prices = find_bar_fields(columns)
    if (
        len(prices) <= len(titled.keys() & PRICES)
        or titled.get("close", prices["close"]) not in prices.values()
    ):
        return titled
    fields = {
        name: position
        for name, position in titled.items()
        if name not in PRICES and position not in prices.values()
    }
    later = (
        position
        for position in columns
        if position > max(prices.values()) and position not in fields.values()
    )
    volume = next(
        (position for position in later if _may_be_volume(columns[position], columns[prices["close"]])), None
    )
    return prices | ({} if volume is None else {"volume": volume}) | fields


def _may_be_volume(values: Floats, closes: Floats) -> bool:
    """Return whether a column is positive, and is no further price such as a VWAP or an adjusted close."""
    is_price = is_near(values, closes) or typical_move(values / closes) < typical_move(closes)
    return bool(not (values < 0).any() and (values > 0).any() and not is_price)


def _lone_prices(titles: list[str], columns: dict[int, Floats], name: str) -> list[AssetColumns]:
    """Return an asset for each column of closes in a table that has no bars."""
    if _NO_PRICE_WORD.search(name):
        return []
    possible = [position for position, values in columns.items() if may_be_prices(values)]
    likely = {position for position in possible if moves_like_prices(columns[position])}
    has_tickers = len(likely) >= _MIN_WIDE_ASSETS
    possible = [
        position
        for position in possible
        if not _NO_PRICE_WORD.search(titles[position])
        or (has_tickers and position in likely and _TICKER.fullmatch(titles[position]))
    ]
    candidates = {
        position: AssetColumns(titles[position], {"close": position}, "prices") for position in possible
    }
    assets = [asset for position, asset in candidates.items() if position in likely]
    if assets and 2 * len(assets) >= len(possible):
        # Among prices, a column that moves smoothly is a money market fund, unless it is their average.
        assets = [
            asset
            for position, asset in candidates.items()
            if position in likely or not _derive(position, titles[position], columns, assets)
        ]
    named = [word for word in PRICES if re.search(rf"(?i)(?<![a-z]){word}s?(?![a-z])", name)]
    for asset in assets if len(named) == 1 else ():
        asset.named_field = named[0]
    return assets


def _derive(
    position: int, title: str, columns: dict[int, Floats], assets: list[AssetColumns]
) -> tuple[AssetColumns, Link] | None:
    """Return the asset from whose bars a column was computed, and how. Return None if there is none."""
    priced = [asset for asset in assets if asset.evidence in ("bars", "prices")]
    words = set(re.split(r"[ _.:]", title))
    named = [asset for asset in priced if asset.symbol in words]
    for asset in named or (priced if len(priced) <= _MAX_ASSETS_TO_DERIVE_FROM else []):
        bars = {
            FIELDS.index(name): columns[column] for name, column in asset.fields.items() if name in FIELDS
        }
        link = find_link(position, title, columns[position], bars)
        if link and not (link.kind == "indicator" and _PREDICTION_WORD.search(title)):
            return asset, link
    return None


def _as_returns(position: int, title: str, values: Floats, name: str) -> AssetColumns | None:
    """Return the asset whose returns a column holds, or None if it does not look like returns."""
    description = f"{name} {title}"
    if _NO_PRICE_WORD.search(description) or (scale := return_scale(values)) is None:
        return None
    link = Link(
        position,
        "log_return" if re.search(r"(?i)log|(?<![a-z])ln", description) else "return",
        CLOSE,
        scale=scale,
    )
    symbol = _RETURN_WORD.sub("", title).strip(" _.-")
    evidence: Evidence = "named_returns" if _RETURN_WORD.search(description) else "returns"
    return AssetColumns(
        "" if symbol in ("s", "log", "daily") else symbol, {"close": position}, evidence, [link]
    )
