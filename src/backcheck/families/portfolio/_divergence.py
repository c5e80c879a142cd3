"""Telling a model where its fills first part from the rules', on a practice market."""

from backcheck.engine import Backtest, Failure
from backcheck.families.codegen import NetFills, first_difference
from backcheck.families.portfolio._answer_key import Expectation
from backcheck.families.portfolio._comparison import by_day, first_wrong_day
from backcheck.grammars.portfolio._rules import Rules


def divergence(rules: Rules, run: Backtest, practice: Expectation) -> Failure | None:
    """None if the fills are the same."""
    days = by_day(run.fills, practice.expected)
    day = first_wrong_day(days)
    if day is None:
        return None
    given, wanted = days[day]
    names = practice.market.symbols
    detail = (
        f"On a practice market the fills first differ at the open of day {day + 1} "
        f"({practice.market.label(day)}). The rules give {_spelled(wanted, names)}; the code gave "
        f"{_spelled(given, names)}. {_grounds(rules, practice, day - 1)}"
    )
    stock = first_difference(given, wanted)
    fill = next((each for each in run.fills if (each.bar, each.feed - 1) == (day, stock)), None)
    return Failure(
        "wrong_fills", detail.strip(), _hint(rules, run, practice, day), fill.line if fill else None
    )


def _spelled(fills: NetFills, names: tuple[str, ...]) -> str:
    trades = [
        f"{names[at + 1]} {size:+g} at {price:.4f}" for at in sorted(fills) for price, size in fills[at]
    ]
    return ", ".join(trades) or "no fill"


def _grounds(rules: Rules, practice: Expectation, day: int) -> str:
    """What the rules saw at the close at which the orders were placed."""
    if not (close := practice.expected.closes.get(day)):
        return ""
    names = practice.market.symbols[1:]
    held = [0.0] * len(names)
    for trade in (trade for trades in practice.expected.trades[: day + 1] for trade in trades):
        held[trade.stock] += trade.size
    facts = {
        "NAV": f"{close.value:,.2f}",
        "positions": ", ".join(f"{name} {size:g}" for name, size in zip(names, held, strict=True) if size)
        or "none",
        "without a bar": ", ".join(
            name for at, name in enumerate(names, 1) if not practice.market.trades[at, day]
        ),
        "regime": rules.regime and ("risk-off" if close.is_risk_off else "risk-on"),
        "brake": rules.brake and ("on" if close.is_braked else "off"),
        "stopped": ", ".join(names[stock] for stock in close.stopped),
        "review": "yes" if close.review else "no",
    }
    if review := close.review:
        facts["eligible, by rank"] = ", ".join(names[stock] for stock in review.ranking) or "none"
        facts["weights"] = ", ".join(f"{names[at]} {weight:.4%}" for at, weight in review.weights.items())
    return f"At the close before: {'; '.join(f'{name}: {text}' for name, text in facts.items() if text)}."


def _hint(rules: Rules, run: Backtest, practice: Expectation, day: int) -> str:
    fills = [each for each in run.fills if each.bar <= day]
    if any(each.feed == 0 for each in fills):
        return "The index is never traded. Give each order its feed, and take the stocks from self.datas[1:]."
    if any(each.placed + 1 < rules.first_day for each in fills):
        return f"An order was placed before day {rules.first_day}. Count days by len(self.datas[0])."
    if any(each.kind != "market" for each in fills):
        return "These rules place market orders only."
    if any(each.placed + 1 < each.bar for each in fills):
        return (
            "An order waited through a halt. Cancel it at the next close, and order only stocks that trade."
        )
    if not fills and (not practice.market.trades[:, :day].any(axis=1).all() or run.reported.warm_up >= day):
        return "Backtrader calls prenext(), not next(), until every feed and indicator has begun."
    if run.reported.rejections:
        return "An order was refused for lack of cash, which these rules never cause. Submit sales first."
    return "Follow that close through the steps in order, and find the first figure that differs from yours."
