"""Lists the 33 kinds of quiz question, with the wording of each and the printed form of its answer.

A tier is a difficulty: easy, medium or hard. A form is a format string for an answer, such as "{n} buys and
{n} sells", and a slot is one placeholder in it.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from backcheck.grammars.single import Difficulty

Argument: TypeAlias = Literal["row", "average", "nth", "range", "benchmark"]
Values: TypeAlias = tuple[float | str, ...]
"""The values that fill the slots of an answer's form. A bar is given by its index from 0."""

_SLOT = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Template:
    """One kind of question."""

    name: str
    tier: Difficulty
    stem: str
    """The question's sentence, with placeholders such as `{bar}` for the template's arguments."""
    forms: Sequence[str]
    """The format strings for the answer.

    `{x}` is a number with two decimals, `{n}` is a whole number, `{bar}` is a bar's date or number, and
    `{name}` is a strategy's name.
    """
    argument: Argument | None = None
    """The kind of argument that the question needs, if any.

    "row" is one bar. "average" is a bar and a moving average's period. "nth" is the number of a trade or
    fill. "range" is a first and a last bar. "benchmark" is a second strategy.
    """

    def format_answer(self, values: Values, label: Callable[[int], str]) -> str:
        """Return the answer as text. `label` turns a bar's index into its date or number.

        If the first value is a string with which a form starts, such as "Buy", that form is used. Otherwise
        the form with one slot for each value is used.
        """
        forms_with_prefix = [
            form for form in self.forms if isinstance(values[0], str) and form.startswith(values[0])
        ]
        if forms_with_prefix:
            form = forms_with_prefix[0]
            values = values[1:]
        else:
            form = next(form for form in self.forms if len(_SLOT.findall(form)) == len(values))
        remaining_values = iter(values)

        def fill(slot: re.Match[str]) -> str:
            value = next(remaining_values)
            if isinstance(value, str):
                return value
            if slot[1] == "bar":
                return label(int(value))
            return f"{value:.2f}" if slot[1] == "x" else f"{value:.0f}"

        return _SLOT.sub(fill, form)

    def shapes(self, bar: str) -> list[str]:
        """Return the forms as a prompt shows them, with placeholders. `bar` is the placeholder for a bar."""
        return [form.format(x="<x.xx>", n="<n>", bar=bar, name="Strategy <n>") for form in self.forms]


def _make_tier(
    tier: Difficulty, *rows: tuple[str, str, str] | tuple[str, str, str, Argument]
) -> list[Template]:
    """Make one tier's templates from rows of (name, stem, forms) or (name, stem, forms, argument).

    Several forms are written in one string, separated by " | ".
    """
    return [
        Template(name, tier, stem, forms.split(" | "), *argument) for name, stem, forms, *argument in rows
    ]


_RETURN = "100 x net P/L / starting cash"
_ANNUALISED = "100 x ((last value / starting cash) ^ (365 / the number of active bars) - 1)"
_DRAWDOWN = (
    "An active bar's drawdown is the highest value so far less its own value, in dollars. The trough is the "
    "first bar with the largest drawdown, and the peak is the first bar with the highest value up to the "
    "trough."
)
_IN_POSITION = "active bars at whose close shares are held"

_EASY = _make_tier(
    "easy",
    ("first_close", "What is the close of the first bar of the data?", "${x}"),
    ("volume", "What is the volume on {bar}, as a whole number?", "{n}", "row"),
    ("broker_cash", "How much cash does the account hold at the close on {bar}?", "${x}", "row"),
    ("portfolio_value", "What is the account's value on {bar}?", "${x}", "row"),
    (
        "sma",
        "What is the mean of the {period} closes up to and including the one on {bar}?",
        "{x}",
        "average",
    ),
    (
        "max_shares",
        "Leave the strategy aside. How many whole shares could all of the starting cash buy at the close "
        "of the first bar of the data, with the commission paid?",
        "{n}",
    ),
    ("position_on_date", "How many shares are held at the close on {bar}?", "{n}", "row"),
    ("crossovers", "How many signals are there, buy and sell together?", "{n}"),
    (
        "buy_sell_signals",
        "How many buy signals and how many sell signals are there?",
        "{n} buys and {n} sells",
    ),
)
_MEDIUM = _make_tier(
    "medium",
    (
        "first_buy",
        "For the first buy that fills: how many shares, what is the close (not the fill price) of the bar "
        "on which it fills, and which bar is that?",
        "{n} shares at close ${x} on {bar}",
    ),
    (
        "trade_outcomes",
        "How many closed trades have a P/L above zero, and how many below?",
        "{n} profitable and {n} losing",
    ),
    ("net_pnl", "What is the net P/L?", "${x}"),
    (
        "commission",
        "How much commission is paid in all, and over how many filled orders?",
        "${x} over {n} orders",
    ),
    (
        "total_shares_traded",
        "How many shares are bought, how many are sold, and what is the sum of the two?",
        "{n} bought and {n} sold ({n} total)",
    ),
    (
        "days_in_position",
        "At the close of how many active bars are shares held, at how many are none, and how many active "
        "bars are there?",
        "{n} days in position, {n} days out ({n} total trading days)",
    ),
    (
        "peak_portfolio_date",
        "On which active bar does the account first reach its highest value, and what is that value?",
        "{bar} at ${x}",
    ),
    (
        "best_trade_day",
        "Take the closed trade with the highest P/L, even if that is negative. On which bar does its exit "
        "fill, and what is its P/L?",
        "{bar} with P/L ${x}",
    ),
    (
        "strategy_action_on_date",
        "What fills on {bar}? If nothing does, that is no action, whether or not shares are held.",
        "Buy — {n} shares purchased | Sell — {n} shares sold (position closed) | "
        "No action — the strategy held its current position",
        "row",
    ),
    ("nth_trade_pnl", "What is the P/L of closed trade number {nth}, counting from 1?", "${x}", "nth"),
    (
        "cash_after_nth_order",
        "How much cash is there just after fill number {nth}, counting buys and sells together from 1?",
        "${x}",
        "nth",
    ),
)
_HARD = _make_tier(
    "hard",
    ("max_drawdown", f"{_DRAWDOWN} What is the largest drawdown?", "${x}"),
    ("roi_percentage", f"What is the return, {_RETURN}?", "{x}%"),
    ("win_rate", "What percentage of the closed trades have a P/L above zero?", "{x}%"),
    (
        "profit_factor",
        "What is the summed P/L of the closed trades that won, divided by the size of the summed "
        "P/L of those that lost?",
        "{x}",
    ),
    ("annualized_return", f"What is the annualised return, taken as {_ANNUALISED}?", "{x}%"),
    (
        "avg_holding_period",
        f"What is the number of {_IN_POSITION}, those of a trade still open included, divided by the "
        "number of closed trades?",
        "{x}",
    ),
    (
        "golden_cross_count",
        "Let d be the {fast}-bar mean of the close less the {slow}-bar mean. From {bar} to "
        "{last_bar}, both included, on how many bars is d above zero when on the bar before it was not?",
        "{n}",
        "range",
    ),
    (
        "max_drawdown_window",
        f"{_DRAWDOWN} Give the peak, the trough, and the fall between them in dollars and as a percentage "
        "of the peak's value.",
        "{bar} to {bar}: ${x} ({x}%)",
    ),
    (
        "drawdown_recovery_days",
        f"{_DRAWDOWN} How many bars after the trough is the value first back at the peak's or above? Name "
        "the trough, and the bar of the recovery if there is one.",
        "{n} trading days after {bar} (recovered on {bar}) | Not recovered by end of backtest after {bar}",
    ),
    (
        "calmar_ratio",
        f"{_DRAWDOWN} Take the annualised return as {_ANNUALISED}. What is it divided by the largest "
        "drawdown as a percentage of the peak's value?",
        "{x}",
    ),
    (
        "exposure_adjusted_return",
        f"The return is {_RETURN}. The exposure is 100 x the number of {_IN_POSITION} / the number of "
        "active bars. What is the return divided by the exposure?",
        "{x}",
    ),
    (
        "sma_comparison",
        "Run each strategy alone, from the starting cash. Which has the higher net P/L, and what is it?",
        "{name} with net P/L ${x}",
        "benchmark",
    ),
    (
        "signal_diff",
        "Run each strategy alone, from the starting cash. How many buy signals has Strategy 1, how many "
        "has Strategy 2, and how far apart are the two counts?",
        "{n} vs {n} (difference of {n})",
        "benchmark",
    ),
)

TEMPLATES = {template.name: template for template in (*_EASY, *_MEDIUM, *_HARD)}
