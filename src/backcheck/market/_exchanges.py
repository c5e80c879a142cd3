"""Finds the exchange on which a series of bars trades, from its symbol, its timestamps or `--timezone`.

No calendar is built here, so finding an exchange is cheap. `_sessions.py` looks up the trading hours.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from backcheck.market._bars import Bars
from backcheck.market._rows import Rows


@dataclass(frozen=True)
class Exchange:
    """A market's time zone and the source of its trading hours."""

    zone: str
    calendars: tuple[str, ...] = ()
    """Calendar codes of the exchange_calendars package. There are several if the exchange is uncertain."""
    hours: tuple[int, int] = (0, 24)
    """The opening and closing hour, used if there is no calendar. -6 means 18:00 on the day before."""


NEW_YORK = Exchange("America/New_York", ("XNYS",))
CRYPTO = Exchange("UTC")
# Yahoo's daily currency bars run from midnight to midnight in London.
CURRENCIES = Exchange("Europe/London")
# A session opens the evening before. Its daily close is the settlement price, which is fixed by 16:00.
US_FUTURES = Exchange("America/New_York", hours=(-6, 16))

# Each row has a calendar code, its time zone, and Yahoo's ticker suffixes and index symbols for that
# exchange. Larger markets come first, so that they are preferred when several fit. An exchange with no
# calendar of its own is listed under an exchange with the same hours.
_TABLE = """
XNYS America/New_York               .US ^GSPC ^SPX ^SP500TR ^OEX ^DJI ^DJT ^DJU ^IXIC ^NDX ^NYA ^XAX ^RUT
XNYS America/New_York               ^RUI ^RUA ^MID ^SP400 ^SP600 ^W5000 ^SOX ^XAU ^HUI ^IRX ^FVX ^TNX ^TYX
XNYS America/New_York               ^VIX ^VIX9D ^VIX3M ^VIX6M ^VVIX ^VXN ^SKEW ^OVX ^GVZ ^MOVE
XTKS Asia/Tokyo                     .T .JP ^N225
XLON Europe/London                  .L .IL .UK ^FTSE ^FTMC ^FTAS
XETR Europe/Berlin                  .DE ^GDAXI ^MDAXI ^TECDAX ^STOXX50E ^STOXX
XPAR Europe/Paris                   .PA ^FCHI ^N100
XHKG Asia/Hong_Kong                 .HK ^HSI ^HSCE
XSHG Asia/Shanghai                  .SS .SZ ^SSEC
XBOM Asia/Kolkata                   .NS .BO ^NSEI ^NSEBANK ^BSESN ^INDIAVIX
XTSE America/Toronto                .TO .V .CN .NE ^GSPTSE
XASX Australia/Sydney               .AX ^AXJO ^AORD
XKRX Asia/Seoul                     .KS .KQ ^KS11 ^KQ11 ^KS200
XTAI Asia/Taipei                    .TW .TWO ^TWII
XSWX Europe/Zurich                  .SW ^SSMI
XAMS Europe/Amsterdam               .AS ^AEX
XMIL Europe/Rome                    .MI
XMAD Europe/Madrid                  .MC ^IBEX
XSTO Europe/Stockholm               .ST ^OMX
XBRU Europe/Brussels                .BR ^BFX
XFRA Europe/Berlin                  .F
XSTU Europe/Berlin                  .SG
XDUS Europe/Berlin                  .DU
XHAM Europe/Berlin                  .HM
XWBO Europe/Vienna                  .VI ^ATX
XOSL Europe/Oslo                    .OL
XCSE Europe/Copenhagen              .CO ^OMXC25
XWAR Europe/Warsaw                  .WA
XPRA Europe/Prague                  .PR
XBUD Europe/Budapest                .BD
XHEL Europe/Helsinki                .HE ^OMXH25
XDUB Europe/Dublin                  .IR ^ISEQ
XLIS Europe/Lisbon                  .LS
ASEX Europe/Athens                  .AT
XBSE Europe/Bucharest               .RO
XTAL Europe/Tallinn                 .TL
XRIS Europe/Riga                    .RG
XLIT Europe/Vilnius                 .VS
XICE Atlantic/Reykjavik             .IC
XIST Europe/Istanbul                .IS
XMOS Europe/Moscow                  .ME
XTAE Asia/Jerusalem                 .TA
XSAU Asia/Riyadh                    .SR
XJSE Africa/Johannesburg            .JO
XSES Asia/Singapore                 .SI ^STI
XKLS Asia/Kuala_Lumpur              .KL ^KLSE
XIDX Asia/Jakarta                   .JK ^JKSE
XBKK Asia/Bangkok                   .BK
XPHS Asia/Manila                    .PS
XNZE Pacific/Auckland               .NZ ^NZ50
BVMF America/Sao_Paulo              .SA ^BVSP
XMEX America/Mexico_City            .MX ^MXX
XBUE America/Argentina/Buenos_Aires .BA ^MERV
XSGO America/Santiago               .SN ^IPSA
XBOG America/Bogota                 .CL
"""
_BY_SYMBOL = {
    symbol: Exchange(zone, (calendar,))
    for calendar, zone, *symbols in map(str.split, _TABLE.strip().splitlines())
    for symbol in symbols
} | dict.fromkeys([".CME", ".CBT", ".CMX", ".NYM", ".NYB"], US_FUTURES)
_WITH_CALENDARS = [exchange for exchange in dict.fromkeys(_BY_SYMBOL.values()) if exchange.calendars]

_YAHOO_CRYPTO = re.compile(r".+-(USD[TC]?|EUR|GBP|JPY|CAD|AUD|CNY|INR|KRW|BTC|ETH)")
_CRYPTO_PAIR = re.compile(r"(BTC|XBT|ETH)[/_-]?(USD|EUR)?|\w+[/_-]?(USDT|USDC|BUSD)")
# Five letters match only in capitals, since the files `japan.csv` and `stock.csv` are not named after
# tickers.
_US_TICKER = re.compile(r"([A-Za-z]{1,4}|[A-Z]{5})([.-][ABCabc])?([_ ].*)?")
# This many timestamps, spread over a file, are enough to tell its zone.
_TIMESTAMP_SAMPLE_SIZE = 200


def find_exchange(bars: Bars, ticker: str | None = None) -> Exchange | None:
    """Return the exchange of `bars`, or None if nothing tells it.

    `ticker` is the symbol under which a script asked yfinance for the bars, if it did.
    """
    if exchange := _exchange_of_symbol((ticker or bars.symbol).upper()):
        return exchange
    rows = bars.origin.rows if bars.origin else None
    if rows and (exchange := _exchange_of_timestamps(bars, rows)):
        return exchange
    if ticker and re.fullmatch(r"[A-Z0-9-]+", ticker):  # On Yahoo, only US tickers have no suffix.
        return NEW_YORK
    if _US_TICKER.fullmatch(bars.symbol) and _observes_us_holidays(bars):
        return NEW_YORK
    return _exchange_in_zone(bars, rows.timezone) if rows and rows.timezone else None


def _exchange_of_symbol(symbol: str) -> Exchange | None:
    if symbol.endswith("=X"):
        return CURRENCIES
    if symbol.endswith("=F"):
        return US_FUTURES
    if _YAHOO_CRYPTO.fullmatch(symbol):
        return CRYPTO
    _, dot, suffix = symbol.rpartition(".")
    return _BY_SYMBOL.get(dot + suffix)


def _exchange_of_timestamps(bars: Bars, rows: Rows) -> Exchange | None:
    """Infer the exchange from a file's time zone or UTC offsets.

    Any vendor may write times in UTC, so UTC identifies an exchange in only two cases. Trading on Saturdays
    means crypto. Timestamps that all fall on midnight in some exchange's zone mean that exchange.
    """
    if _CRYPTO_PAIR.fullmatch(bars.symbol.upper()) and _trades_on_saturdays(bars):
        return CRYPTO
    if rows.zone and rows.zone != "UTC":
        return _exchange_in_zone(bars, rows.zone)
    if pd.isna(rows.arrays["offset"]).any():
        return None
    sample = rows.table.iloc[:: len(rows.table) // _TIMESTAMP_SAMPLE_SIZE + 1]
    written = pd.DatetimeIndex(sample["written"])
    instants = pd.DatetimeIndex(written - pd.TimedeltaIndex(sample["offset"]))
    is_utc = bool((instants == written).all())
    if is_utc and _trades_on_saturdays(bars):
        return CRYPTO
    if is_utc and (rows.timeframe.is_intraday or written.is_normalized):
        return None

    def fits_timestamps(zone: str) -> bool:
        local = instants.tz_localize("UTC").tz_convert(zone).tz_localize(None)
        return local.is_normalized if is_utc else bool((local == written).all())

    return _merge_candidates(
        bars, [exchange for exchange in _WITH_CALENDARS if fits_timestamps(exchange.zone)]
    )


def _exchange_in_zone(bars: Bars, zone: str) -> Exchange | None:
    """Return the exchange in a zone, which may be named by an alias such as US/Eastern."""
    if _trades_on_saturdays(bars):
        return Exchange(zone)
    same_zone = [exchange for exchange in _WITH_CALENDARS if exchange.zone == zone]
    weeks = pd.date_range("2024-01-01", "2024-12-31", freq="W", tz="UTC")
    local = weeks.tz_convert(zone).tz_localize(None)
    same_offsets = [
        exchange
        for exchange in _WITH_CALENDARS
        if weeks.tz_convert(exchange.zone).tz_localize(None).equals(local)
    ]
    return None if zone == "UTC" else _merge_candidates(bars, same_zone or same_offsets)


def _merge_candidates(bars: Bars, candidates: list[Exchange]) -> Exchange | None:
    """Return one `Exchange` with the calendars of all the candidates, which have the same UTC offsets.

    If the trading hours are needed later, the calendar whose holidays fit the bars is chosen then.
    """
    if not candidates:
        return None
    if _trades_on_saturdays(bars):
        return Exchange(candidates[0].zone)
    if NEW_YORK in candidates and _observes_us_holidays(bars):
        return NEW_YORK
    return Exchange(candidates[0].zone, tuple(name for exchange in candidates for name in exchange.calendars))


def _traded_days(bars: Bars) -> pd.DatetimeIndex:
    """Return the times of the bars whose close differs from the previous close.

    This skips forward-filled holidays. For weekly or monthly bars, the result is empty.
    """
    if bars.timeframe.unit not in ("days", "minutes"):
        return pd.DatetimeIndex([])
    return pd.DatetimeIndex(bars.frame.index.to_numpy()[1:][np.diff(bars.frame.to_numpy()[:, 3]) != 0])


def _trades_on_saturdays(bars: Bars) -> bool:
    days = _traded_days(bars)
    # A seventh of a round-the-clock market's bars fall on Saturdays. An exchange has a few special sessions.
    return bool((days.day_of_week == 5).sum() > 0.1 * len(days))


def _observes_us_holidays(bars: Bars) -> bool:
    """Return whether no bar falls on 4 July, when other exchanges trade and US ones are shut."""
    days = _traded_days(bars)
    return not ((days.month == 7) & (days.day == 4)).any() and not _trades_on_saturdays(bars)
