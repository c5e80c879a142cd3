"""Lists the public price services. Each has one module here, and one row in `docs/http.md`."""

from backcheck.engine.http.services import (
    alpha_vantage,
    binance,
    bithumb,
    bybit,
    coinbase,
    coingecko,
    cryptocompare,
    fred,
    kraken,
    okx,
    quandl,
    stooq,
    twelve_data,
    upbit,
    yahoo,
)
from backcheck.engine.http.services._pairs import DOLLARS, pairs_in_text, try_pair
from backcheck.engine.http.services._service import Bar, Call, DataFile, Pair, Service, json_response

__all__ = [
    "DOLLARS",
    "SERVICES",
    "Bar",
    "Call",
    "DataFile",
    "Pair",
    "Service",
    "json_response",
    "pairs_in_text",
    "service_at",
    "try_pair",
]

SERVICES = [
    alpha_vantage.SERVICE,
    binance.SERVICE,
    bithumb.SERVICE,
    bybit.SERVICE,
    coinbase.SERVICE,
    coingecko.SERVICE,
    cryptocompare.SERVICE,
    fred.SERVICE,
    kraken.SERVICE,
    okx.SERVICE,
    quandl.SERVICE,
    stooq.SERVICE,
    twelve_data.SERVICE,
    upbit.SERVICE,
    yahoo.SERVICE,
]


def service_at(server: str) -> Service | None:
    """Return the service that a host belongs to, if any."""
    return next((service for service in SERVICES if server in service.hosts), None)
