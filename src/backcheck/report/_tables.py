"""The tables that every family has."""

from backcheck.benchmark import Section, Table
from backcheck.storage import RunInfo, Usage

_PAIRS = (
    "On the items that both had with the same prompt and bars. p is an exact sign test's, and Holm's "
    "corrects it for the number of pairs in this table."
)


def pair_table(section: Section) -> Table:
    rows = [
        [
            f"{pair.first} - {pair.second}",
            pair.stage,
            f"{pair.difference.value * 100:+.1f}",
            f"{pair.difference.low * 100:+.1f} to {pair.difference.high * 100:+.1f}",
            f"{pair.wins} / {pair.losses}",
            pair.difference.tasks,
            *("< 0.001" if p < 0.001 else f"{p:.3f}" for p in (pair.p_value, pair.p_holm)),
        ]
        for pair in section.ranking.pairs
    ]
    heads = ["First minus second", "Measure", "Points", "95% interval", "Won / lost", "Items", "p", "p, Holm"]
    return Table(heads, rows, _PAIRS)


def cost_table(section: Section) -> Table:
    rows = []
    for each in section.standings:
        usage, judged = each.usage, getattr(each, "judge_usage", Usage())
        counts = (
            usage.calls,
            usage.input_tokens,
            usage.cached_tokens,
            usage.output_tokens,
            usage.reasoning_tokens,
            judged.tokens,
        )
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
        "of which cached",
        "Tokens out",
        "of which reasoning",
        "Judge tokens",
        "Seconds a call",
        "Cost",
        "Judge cost",
    ]
    return Table(
        heads,
        rows,
        "Times leave out retries and the wait for a free connection. Cost is shown where a price was given.",
    )


def sent_table(run: RunInfo) -> Table:
    rows = [
        [
            each.model,
            each.served or "-",
            ", ".join(f"{name}={value}" for name, value in each.settings.items()) or "-",
            "yes" if each.has_seed else "no",
        ]
        for each in run.sent
        if each.served
    ]
    return Table(["Model", "Served as", "Settings", "Seeded"], rows, "As the requests and replies had them.")
