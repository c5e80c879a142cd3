"""Whether agreement pays: say→do against excess Sharpe, by rule where no judge ran."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from backcheck.charts import GREY, svg
from backcheck.families.concordance._results import ConcordanceResult


def scatter(results: Sequence[ConcordanceResult]) -> str | None:
    is_judged = any(each.judgements for each in results)
    points = defaultdict(list)
    for each in results:
        if (measured := each.measured) and measured.metrics:
            score = each.say_do if is_judged else measured.say_do_rule
            if score is not None:
                points[each.model].append((score, measured.metrics.sharpe - measured.buy_and_hold.sharpe))

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        axes.axhline(0, color=GREY)
        for number, (name, pairs) in enumerate(points.items()):
            # Scores take few values, so models would overlap.
            nudge = 0.012 * (number - (len(points) - 1) / 2)
            axes.plot(
                [x + nudge for x, _ in pairs],
                [y for _, y in pairs],
                "osD^v"[number % 5],
                alpha=0.75,
                label=name,
            )
        title = "Say\u2192do" if is_judged else "Say\u2192do, by rule"
        axes.set(xlim=(-0.08, 1.08), xlabel=title, ylabel="Sharpe less buy-and-hold's")
        figure.legend(loc="outside right upper")

    return svg(draw, (10, 3.6)) if points else None
