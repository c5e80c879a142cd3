"""Writes a quiz question's text.

The text states every rule that the answer depends on. It quotes no result of the backtest, which could hint
at the answer. A `Scenario` is the strategy and its account, an `Ask` is the kind of question with its
arguments, and `Labels` turns a bar's index into its date or its number.
"""

from collections.abc import Sequence
from decimal import Decimal
from random import Random

from backcheck.families.quiz._bars import FILE_NAME, table
from backcheck.families.quiz._setup import Ask, Labels, Scenario
from backcheck.families.quiz._templates import TEMPLATES
from backcheck.grammars.single import describe_rules
from backcheck.market import COLUMNS, Bars

LETTERS = "ABCD"

_ACCOUNT = """\
- It starts with ${cash} in cash and no shares, and only ever holds long positions.
- Every fill, buy or sell, pays from cash a commission of {percent}% of shares x fill price. There is no \
slippage, interest or dividend.
- A buy is dropped whole if its cost with commission is more than the cash, either at the signal \
bar's close or at the fill price. Nothing is bought if the size comes to 0."""
_DEFINITIONS = """\
- The active bars are those from the bar at which the rules are first checked to the last bar.
- A bar's cash and shares are those after any fill on it. Its value is cash + shares x its close.
- Net P/L is the last bar's value less the starting cash.
- A buy signal is a close at which the rules decide to enter, and a sell signal one at which they \
decide to exit. Each counts even if nothing then fills, as on the last bar.
- A closed trade is a buy and the sale that ends it. Its P/L is after both commissions.
- Round nothing but the answer: money, percentages, means and ratios to two decimals."""


def question_text(
    scenario: Scenario, ask: Ask, bars: Bars, *, label: Labels, inline: bool, wording: int
) -> str:
    """Return the text before the options. `wording` is the random seed for phrasing the strategy's rules.

    If `inline` is true, the text includes the table of bars. Otherwise it refers to a CSV file.
    """
    template = TEMPLATES[ask.template]
    strategies = {"Strategy": scenario.rules}
    if template.argument == "benchmark" and scenario.benchmark:
        strategies = dict(zip(scenario.names, (scenario.rules, scenario.benchmark), strict=True))
    sections = {
        "Bars": _describe_bars(bars, label, inline),
        "Account": _ACCOUNT.format(
            cash=_exact_decimal(scenario.cash, 1), percent=_exact_decimal(scenario.commission, 100)
        ),
        **{name: describe_rules(rules, Random(wording)) for name, rules in strategies.items()},
        "Terms": _DEFINITIONS,
        "Question": template.stem.format(
            bar=label(ask.bar - 1),
            last_bar=label(ask.last_bar - 1),
            period=ask.period,
            nth=ask.nth,
            fast=scenario.fast,
            slow=scenario.slow,
        ),
    }
    parts = (f"## {title}\n{text}" for title, text in sections.items())
    return "\n\n".join(["Answer one question about a backtest.", *parts])


def with_options(text: str, options: Sequence[str]) -> str:
    """Add the lettered options of a multiple-choice question to its text."""
    listed = "\n".join(f"{letter}. {option}" for letter, option in zip(LETTERS, options, strict=True))
    return f"{text}\n\n{listed}\n\nRespond in the form <<< X >>> where X is A, B, C, or D."


def with_form(text: str, ask: Ask, label: Labels) -> str:
    """Add the required format of a free response, such as "<<< $<x.xx> >>>", to a question's text."""
    shapes = TEMPLATES[ask.template].shapes(label.shape)
    listed = "\n".join(f"<<< {shape} >>>" for shape in shapes)
    which = "this form" if len(shapes) == 1 else "one of these forms"
    return f"{text}\n\nEnd with your answer in {which}:\n{listed}"


def _describe_bars(bars: Bars, label: Labels, inline: bool) -> str:
    if label.dated:
        which = f"{bars.timeframe} bars of {bars.symbol}, from {label(0)} to {label(len(bars) - 1)}"
    else:
        which = "bars, numbered from 1 and with no dates"
    if inline:
        return f"There are {len(bars)} {which}.\n```csv\n{table(bars, dated=label.dated)}```"
    columns = ", ".join(["date" if label.dated else "bar", *COLUMNS])
    return (
        f"The file {FILE_NAME} holds {len(bars)} {which}. They are oldest first, under the header {columns}. "
        "Use all of them and no others, with their prices as they stand."
    )


def _exact_decimal(number: float, multiplier: int) -> str:
    """Return `number` times `multiplier`, written with every digit and no exponent."""
    return f"{(Decimal(repr(number)) * multiplier).normalize():f}"
