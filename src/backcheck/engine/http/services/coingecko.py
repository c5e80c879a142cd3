"""Answers as CoinGecko's public API does. Its `market_chart` gives the price at a moment, and no bars."""

from backcheck.engine.http.services._service import SYMBOL, Call, Pair, Service, json_response
from backcheck.guest.http import Response
from backcheck.market import DAILY

_COINS = {
    "bitcoin": "BTC",
    "ethereum": "ETH",
    "solana": "SOL",
    "ripple": "XRP",
    "cardano": "ADA",
    "dogecoin": "DOGE",
    "litecoin": "LTC",
    "binancecoin": "BNB",
    "polkadot": "DOT",
    "chainlink": "LINK",
}


def _market_chart(call: Call) -> Response:
    """Return each day's close under that day's date. A price file has no market capitalisation."""
    pair = Pair(_COINS.get(call["symbol"], call["symbol"].upper()), call["vs_currency"].upper())
    days = call.get("days", "max")
    count = None if days == "max" else int(days) + 1
    bars = call.quotes.bars(pair, DAILY, call.epoch("from"), call.epoch("to"), last=count)
    return json_response(
        {
            "prices": [[bar.time * 1000, bar.close] for bar in bars],
            "market_caps": [[bar.time * 1000, None] for bar in bars],
            "total_volumes": [[bar.time * 1000, bar.volume] for bar in bars],
        }
    )


SERVICE = Service(
    "CoinGecko",
    ("api.coingecko.com",),
    {
        f"/api/v3/coins/{SYMBOL}/market_chart(/range)?/?": _market_chart,
        f"/api/v3/(ping|simple/price|coins/(list|markets|{SYMBOL}/ohlc))": None,
    },
)
