"""Draws a quiz question about a fund that trades several stocks by a randomly generated rule book.

The four options are the true answers on four markets. The model that answers is given one of those markets.
That market is chosen at random after the text and the options are fixed, so neither can reveal the answer.
"""

import hashlib
from dataclasses import dataclass
from itertools import count, islice
from random import Random
from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator

from backcheck.errors import BackcheckError, UnscoredError
from backcheck.families.quiz._portfolio_figures import Figure, FigureName
from backcheck.grammars.portfolio._english import describe
from backcheck.grammars.portfolio._market import DAYS, Market, make_market
from backcheck.grammars.portfolio._rules import CASH, INDEX, Rules
from backcheck.grammars.portfolio._scenario import FundScenario
from backcheck.grammars.portfolio.grammar import PORTFOLIO_GRAMMAR, CheckedRules, MarketSeed
from backcheck.storage import digest

_OPTIONS = 4
# A rule book is dropped if this many markets do not give four different answers.
_MAX_MARKETS = 20
# A question covers at least this many days, so that the fund rebalances several times within them.
_MIN_SPAN_DAYS = 40
# An answer is rounded to two decimals, so a value near a midpoint such as 1.235 could be rounded either way.
# This margin is the distance from the midpoint, in units of 0.01, within which a value is rejected.
_ROUNDING_MARGIN = 1e-3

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
    """Everything needed to compute a question's answer again."""

    model_config = ConfigDict(frozen=True)

    version: int = PORTFOLIO_GRAMMAR.version
    rules: CheckedRules
    figure: Figure
    seed: MarketSeed
    fingerprint: str
    """A hash of the market's bars."""
    seal: str
    """A hash of the question's text, which shows whether the text was edited."""

    @model_validator(mode="after")
    def _check_figure_fits_rules(self) -> Self:
        symbols = [stock.symbol for stock in self.rules.stocks]
        if self.figure.symbol not in symbols or self.figure.first < self.rules.first_day:
            raise ValueError("its figure must be of one of the fund's stocks, and from the first day on")
        return self

    def market(self) -> Market:
        """Rebuild the market. Raises `UnscoredError` if the question was built on other bars."""
        market = make_market(self.rules, self.seed)
        if _fingerprint(market) != self.fingerprint:
            raise UnscoredError("its market is not the one that it was built on")
        return market

    def answer(self) -> str:
        """Return the simulator's answer, in the format of an option."""
        return _format_answer(self.figure.from_simulation(FundScenario(self.rules, self.market())))


@dataclass(frozen=True)
class PortfolioQuestion:
    text: str
    """The question without its options."""
    setup: PortfolioSetup
    options: list[str]
    right_option: int
    """The position in `options` of the right answer."""


def draw_question(seed: int, index: int, level: int, name: FigureName) -> PortfolioQuestion:
    """Draw a question that asks for the figure `name`, about a rule book of difficulty `level`.

    Raises `BackcheckError` unless Backtrader and Backcheck's simulator agree on every option.
    """
    grammar_id = f"{PORTFOLIO_GRAMMAR.suite}/{PORTFOLIO_GRAMMAR.version}"
    for attempt in count():
        rng = Random(f"{grammar_id}/quiz/{seed}/{index}/{level}/{attempt}")
        if (rules := PORTFOLIO_GRAMMAR.draw_rules(rng, level, "test")) is None:
            continue
        first = rng.randint(rules.first_day + 1, DAYS - _MIN_SPAN_DAYS)
        last = rng.randint(first + _MIN_SPAN_DAYS - 1, DAYS)
        figure = Figure(name=name, symbol=rng.choice(rules.stocks).symbol, first=first, last=last)
        if not (markets := _markets_by_answer(rules, figure, rng)):
            continue
        for answer, (_, market) in markets.items():
            backtrader_answer = _format_answer(figure.from_backtrader(rules, market))
            if backtrader_answer != answer:
                raise BackcheckError(
                    f"For {name}, Backtrader gives {backtrader_answer} and the simulation {answer}. Is the "
                    "installed Backtrader the pinned version?"
                )
        options = rng.sample(list(markets), _OPTIONS)
        right_option = rng.randrange(_OPTIONS)
        market_seed, market = markets[options[right_option]]
        text = _TEXT.format(
            index=INDEX, days=DAYS, cash=CASH, rules=describe(rules), question=figure.question
        )
        setup = PortfolioSetup(
            rules=rules, figure=figure, seed=market_seed, fingerprint=_fingerprint(market), seal=digest(text)
        )
        return PortfolioQuestion(text, setup, options, right_option)
    raise AssertionError


def _markets_by_answer(rules: Rules, figure: Figure, rng: Random) -> dict[str, tuple[int, Market]] | None:
    """Map four different answers to the (seed, market) that gives each. Return None if four are not found.

    Answers that are almost zero, or that could be rounded either way, are skipped.
    """
    markets: dict[str, tuple[int, Market]] = {}
    for seed, scenario in islice(PORTFOLIO_GRAMMAR.usable_scenarios(rules, rng), _MAX_MARKETS):
        assert isinstance(scenario, FundScenario)
        value = figure.from_simulation(scenario)
        if abs(value) >= 0.01 and abs(value * 100 % 1 - 0.5) > _ROUNDING_MARGIN:
            markets.setdefault(_format_answer(value), (seed, scenario.market))
        if len(markets) == _OPTIONS:
            return markets
    return None


def _format_answer(percent: float) -> str:
    return f"{percent:.2f}%"


def _fingerprint(market: Market) -> str:
    return hashlib.sha256("".join(bars.fingerprint for bars in market.feeds).encode()).hexdigest()[:16]
