"""Works out which assets a dated table holds side by side, and what each of its columns of numbers is.

Titles are used where they are known, and the numbers decide the rest. A column ends up as a field of an
asset's bars, as derived from those bars, or as a series that is no price.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from backcheck.market._asset import Floats
from backcheck.market._columns import PRICES, best_positions, match_columns
from backcheck.market._rows import ACTIONS
from backcheck.market.inputs._derived import CLOSE, FIELDS, Link, find_link
from backcheck.market.inputs._statistics import (
    find_bar_fields,
    may_be_prices,
    moves_like_prices,
    return_scale,
)

_FIELD_WORDS = re.compile(r"(?i)adj(usted)?(?=[\W_]*close)|close|open|high|low|volume|price")
_QUOTE_TITLE = re.compile(r"(?i)\W*(bid|ask|offer|mid|vwap|adj|adjusted|b|a)")
_QUOTE_WORD = re.compile(r"(?i)(?<![a-z])(bid|ask|offer|mid|vwap|settle|nav)(?![a-z])")
_RETURN_WORD = re.compile(
    r"(?i)return|(?<![a-z])(rets?|retx|pct|rendite\w*|rendement\w*|retorno\w*|getiri)(?![a-z])|收益"
)
_NO_PRICE_WORD = re.compile(
    r"(?i)signal|predict|forecast|sentiment|weight|position|yield|inflation|unemploy|volume|market.?cap|"
    r"(?<![a-z])(preds?|prob\w*|scores?|rates?|cpi\w*|gdp\w*|pmi|dgs|dtb|fedfunds|unrate|rf|rsi|mfi|atr|adx|macd|obv|"
    r"[se]?ma(?=[_\d])|shares|eps|pe|funding|interest)(?![a-z])"
)
_MAX_ASSETS_TO_DERIVE_FROM = 12  # Trying each column against each asset of a wider table would be slow.


@dataclass
class AssetColumns:
    """The columns of one asset."""

    symbol: str
    """The name that the titles give it, or "" if they give none."""
    fields: dict[str, int]
    evidence: Literal["bars", "prices", "named_returns", "returns"] = "bars"
    """Why it counts as an asset. Only "bars" is certain: they have a close by title or by their ordering.
    "prices" is a lone column that moves like one. For returns, the field "close" is their column."""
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
    with np.errstate(all="ignore"):
        groups = _side_by_side(titles, tickers, list(columns))
        assets = [
            AssetColumns(symbol, fields)
            for symbol, positions in groups.items()
            if (fields := _bar_fields(titles, {position: columns[position] for position in positions}))
        ]
        taken = {column for asset in assets for column in asset.fields.values()}
        rest = [position for position in columns if position not in taken]
        names = [
            f"{ticker} {title}".strip()
            for ticker, title in zip(tickers or [""] * len(titles), titles, strict=True)
        ]
        has_bars = bool(assets)
        if not has_bars:
            assets = _lone_prices(names, {position: columns[position] for position in rest}, name)
        series = []
        for position in (
            position for position in rest if all(position != asset.fields["close"] for asset in assets)
        ):
            values, title = columns[position], names[position]
            if _derive(position, title, columns, assets):
                continue
            if has_bars and title and not _NO_PRICE_WORD.search(title) and moves_like_prices(values):
                assets.append(AssetColumns(title, {"close": position}, "prices"))
            elif not has_bars and (returns := _as_returns(position, title, values, name)):
                assets.append(returns)
            else:
                series.append(position)
        return Layout(assets, series)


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
    # One letter may be a ticker, as C, V and O are.
    if len(fields.keys() & PRICES) < 3:
        fields = {
            name: position
            for name, position in fields.items()
            if len(titles[position].strip()) > 1 or len(positions) < 3
        }
    if not fields.keys() >= set(PRICES):
        fields = _with_ordered_fields(fields, columns)
    if "close" not in fields:
        quotes = [
            position
            for position in positions
            if _QUOTE_WORD.search(titles[position]) and may_be_prices(columns[position])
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
    volume = next((position for position in later if _may_be_volume(columns[position])), None)
    return prices | ({} if volume is None else {"volume": volume}) | fields


def _may_be_volume(values: Floats) -> bool:
    return bool(not (values < 0).any() and (values > 0).any() and not moves_like_prices(values))


def _lone_prices(titles: list[str], columns: dict[int, Floats], name: str) -> list[AssetColumns]:
    """Return an asset for each column of closes in a table that has no bars."""
    if _NO_PRICE_WORD.search(name):
        return []
    possible = [
        position
        for position, values in columns.items()
        if not _NO_PRICE_WORD.search(titles[position]) and may_be_prices(values)
    ]
    likely = [position for position in possible if moves_like_prices(columns[position])]
    assets = [AssetColumns(titles[position], {"close": position}, "prices") for position in likely]
    if len(likely) >= max(len(possible) / 2, 1):
        # Among prices, a column that moves smoothly is a money market fund, unless it is their average.
        for position in sorted(set(possible) - set(likely)):
            if not _derive(
                position,
                titles[position],
                columns,
                [replace(asset, links=list(asset.links)) for asset in assets[:_MAX_ASSETS_TO_DERIVE_FROM]],
            ):
                assets.append(AssetColumns(titles[position], {"close": position}, "prices"))
    named = [word for word in PRICES if re.search(rf"(?i)(?<![a-z]){word}s?(?![a-z])", name)]
    for asset in assets if len(named) == 1 else ():
        asset.named_field = named[0]
    return sorted(assets, key=lambda asset: asset.fields["close"])


def _derive(position: int, title: str, columns: dict[int, Floats], assets: list[AssetColumns]) -> bool:
    """Link a column to the asset from whose bars it was computed. Return whether there is one."""
    priced = [asset for asset in assets if asset.evidence in ("bars", "prices")]
    words = set(re.split(r"[ _.:]", title))
    named = [asset for asset in priced if asset.symbol in words]
    for asset in named or priced[:_MAX_ASSETS_TO_DERIVE_FROM]:
        bars = {
            FIELDS.index(name): columns[column] for name, column in asset.fields.items() if name in FIELDS
        }
        if link := find_link(position, title, columns[position], bars):
            asset.links.append(link)
            return True
    return False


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
    evidence: Literal["named_returns", "returns"] = (
        "named_returns" if _RETURN_WORD.search(description) else "returns"
    )
    return AssetColumns(
        "" if symbol in ("s", "log", "daily") else symbol, {"close": position}, evidence, [link]
    )
