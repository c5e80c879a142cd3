"""Builds the tables that every evaluation report has: paired differences, costs, and the settings sent."""

from backcheck.benchmark import Section, Table
from backcheck.storage import RunInfo, Usage

_PAIRS_NOTE = (
    "Each pair is compared on the items that both had with the same prompt and bars. p comes from an exact "
    "sign test, and Holm's method corrects it for the number of pairs in this table."
)


def pair_table(section: Section) -> Table:
    """Return a row for each pair of models, with their difference in percentage points on shared items."""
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
    return Table(heads, rows, _PAIRS_NOTE)


def cost_table(section: Section) -> Table:
    """Return a row of token counts and costs for each entrant that spent time on calls."""
    rows = []
    for standing in section.standings:
        usage = standing.usage
        judge_usage = getattr(standing, "judge_usage", Usage())
        counts = (
            usage.calls,
            usage.input_tokens,
            usage.cached_tokens,
            usage.output_tokens,
            usage.reasoning_tokens,
            judge_usage.tokens,
        )
        costs = (
            "-" if cost is None else f"{cost:,.4f}"
            for cost in (standing.cost, getattr(standing, "judge_cost", None))
        )
        if usage.seconds:
            rows.append(
                [standing.label, *map("{:,}".format, counts), f"{usage.seconds / usage.calls:.1f}", *costs]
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
    """Return the generation settings that the requests really carried, and the model version that replied."""
    rows = [
        [
            sent.model,
            sent.served or "-",
            ", ".join(f"{name}={value}" for name, value in sent.settings.items()) or "-",
            "yes" if sent.has_seed else "no",
        ]
        for sent in run.sent
        if sent.served
    ]
    return Table(
        ["Model", "Served as", "Settings", "Seeded"], rows, "These come from the requests and replies."
    )
