"""The tables that every family has."""

from backcheck.families import Section, Table
from backcheck.runs import Usage


def pair_table(section: Section) -> Table:
    rows = [
        [
            f"{pair.first} - {pair.second}",
            pair.stage,
            f"{pair.difference.value * 100:+.1f}",
            f"{pair.difference.low * 100:+.1f} to {pair.difference.high * 100:+.1f}",
            f"{pair.wins} / {pair.losses}",
            pair.difference.tasks,
            f"{pair.p_value:.3f}",
        ]
        for pair in section.pairs
    ]
    heads = ["First minus second", "Measure", "Points", "95% interval", "Won / lost", "Items", "p"]
    return Table(heads, rows, "On the items that both had with the same prompt and bars, by a sign test.")


def cost_table(section: Section) -> Table:
    rows = []
    for each in section.standings:
        usage, judged = each.usage, getattr(each, "judge_usage", Usage())
        counts = (usage.calls, usage.input_tokens, usage.output_tokens, judged.tokens)
        costs = (
            "-" if cost is None else f"{cost:,.4f}" for cost in (each.cost, getattr(each, "judge_cost", None))
        )
        if usage.seconds:
            rows.append(
                [each.label, *map("{:,}".format, counts), f"{usage.seconds / usage.calls:.1f}", *costs]
            )
    heads = [
        "Model",
        "Calls",
        "Tokens in",
        "Tokens out",
        "Judge tokens",
        "Seconds a call",
        "Cost",
        "Judge cost",
    ]
    return Table(heads, rows, "Times include waiting and retries. Cost is shown where a price was given.")
