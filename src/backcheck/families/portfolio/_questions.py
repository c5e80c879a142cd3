"""Questions about a fund: one text, four markets with four answers, and then the draw of the one asked."""

import hashlib
from dataclasses import dataclass
from itertools import count, islice
from random import Random
from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator

from backcheck.errors import BackcheckError, UnscoredError
from backcheck.families.portfolio._answer_key import SUITE, VERSION, Seed, WholeRules
from backcheck.families.portfolio._figures import Figure, FigureName
from backcheck.families.portfolio._hidden_markets import usable_markets
from backcheck.grammars.portfolio._english import MAX_WORDS, describe
from backcheck.grammars.portfolio._market import DAYS, Market, make_market
from backcheck.grammars.portfolio._measures import Measures
from backcheck.grammars.portfolio._rules import CASH, INDEX, Rules
from backcheck.grammars.portfolio._sampler import sample_rules
from backcheck.grammars.portfolio._simulation import simulate
from backcheck.storage import digest

_OPTIONS, _MOST_MARKETS = 4, 20
_SHORTEST_SPAN = 40
_NEAR_A_HALF = 1e-3

_TEXT = """\
Answer one question about a backtest.

## Bars
The file bars.csv holds daily bars of {index}, which has {days} and is never traded, and of each stock, \
under the header symbol, date, open, high, low, close, volume. A stock has a row only for the days on which \
it trades.

## Account
The fund starts with {cash:,} in cash. An order fills in full at the stock's next open, and pays from cash \
the commission on shares times price. A short sale brings its proceeds into cash. There is no slippage, \
interest or dividend, and no order lacks the cash.

## Rule book
{rules}

## Question
{question} Round nothing but the answer, to two decimals."""


class PortfolioSetup(BaseModel):
    """What it takes to work a question out again."""

    model_config = ConfigDict(frozen=True)

    version: int = VERSION
    rules: WholeRules
    figure: Figure
    seed: Seed
    fingerprint: str
    """Of the market."""
    seal: str
    """Of the question's text, so that a change to it is seen."""

    @model_validator(mode="after")
    def _fits_the_rules(self) -> Self:
        symbols = [stock.symbol for stock in self.rules.stocks]
        if self.figure.symbol not in symbols or self.figure.first < self.rules.first_day:
            raise ValueError("its figure must be of one of the fund's stocks, and from the first day on")
        return self

    def market(self) -> Market:
        """Raises `UnscoredError` if it is not the one that the question was built on."""
        market = make_market(self.rules, self.seed)
        if _fingerprint(market) != self.fingerprint:
            raise UnscoredError("its market is not the one that it was built on")
        return market

    def answer(self) -> str:
        """The simulation's, as printed."""
        measures = Measures(self.market())
        return _printed(self.figure.simulated(self.rules, measures, simulate(self.rules, measures)))


@dataclass(frozen=True)
class PortfolioQuestion:
    text: str
    """Up to the options. It shows nothing of the market."""
    setup: PortfolioSetup
    options: list[str]
    asked: int


def draw_question(seed: int, index: int, level: int, name: FigureName) -> PortfolioQuestion:
    """Backtrader gives each option, and the simulation must print the same."""
    for attempt in count():
        draw = Random(f"{SUITE}/{VERSION}/quiz/{seed}/{index}/{level}/{attempt}")
        rules = sample_rules(draw, level)
        first = draw.randint(rules.first_day + 1, DAYS - _SHORTEST_SPAN)
        last = draw.randint(first + _SHORTEST_SPAN - 1, DAYS)
        figure = Figure(name=name, symbol=draw.choice(rules.stocks).symbol, first=first, last=last)
        if len(describe(rules).split()) > MAX_WORDS or not (found := _siblings(rules, figure, draw)):
            continue
        for answer, (_, market) in found.items():
            if (given := _printed(figure.backtested(rules, market))) != answer:
                raise BackcheckError(
                    f"For {name}, Backtrader gives {given} and the simulation {answer}. Is the installed "
                    "Backtrader the pinned version?"
                )
        # Nothing above knows which market will be asked, so nothing above can give it away.
        options, asked = draw.sample(list(found), _OPTIONS), draw.randrange(_OPTIONS)
        market_seed, market = found[options[asked]]
        text = _TEXT.format(
            index=INDEX, days=DAYS, cash=CASH, rules=describe(rules), question=figure.question
        )
        setup = PortfolioSetup(
            rules=rules, figure=figure, seed=market_seed, fingerprint=_fingerprint(market), seal=digest(text)
        )
        return PortfolioQuestion(text, setup, options, asked)
    raise AssertionError


def _siblings(rules: Rules, figure: Figure, draw: Random) -> dict[str, tuple[int, Market]] | None:
    """Markets and their seeds by their answers, none of which is zero or could be rounded either way."""
    found: dict[str, tuple[int, Market]] = {}
    for seed, measures, each in islice(usable_markets(rules, draw), _MOST_MARKETS):
        value = figure.simulated(rules, measures, each.expected)
        if abs(value) >= 0.01 and abs(value * 100 % 1 - 0.5) > _NEAR_A_HALF:
            found.setdefault(_printed(value), (seed, each.market))
        if len(found) == _OPTIONS:
            return found
    return None


def _printed(percent: float) -> str:
    return f"{percent:.2f}%"


def _fingerprint(market: Market) -> str:
    return hashlib.sha256("".join(bars.fingerprint for bars in market.feeds).encode()).hexdigest()[:16]
