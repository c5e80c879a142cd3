"""Plots each strategy's say→do score against its Sharpe ratio minus that of buy-and-hold.

The "say→do" score measures how far a strategy's code does what its prose description says. Normally a second
model, the judge, gives the score. In a run with no judge, the score is the fraction of the prose's look-back
periods that appear in the code.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from backcheck.charts import GREY, RED, svg
from backcheck.families.concordance._results import ConcordanceResult

_MARKERS = "osD^v"
# Scores take few values, so each model is shifted sideways by this much to keep its points visible.
_MODEL_OFFSET = 0.012


def scatter(results: Sequence[ConcordanceResult]) -> str | None:
    """Return the chart as SVG, or None if it has no points. Strategies with look-ahead are crossed out."""
    is_judged = any(result.judgements for result in results)
    points_by_model = defaultdict(list)
    for result in results:
        if (measured := result.measured) and measured.metrics:
            score = result.say_do if is_judged else measured.say_do_rule
            if score is not None:
                excess_sharpe = measured.metrics.sharpe - measured.buy_and_hold.sharpe
                has_leak = measured.lookahead.verdict == "leak"
                points_by_model[result.model].append((score, excess_sharpe, has_leak))

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        axes.axhline(0, color=GREY)
        leaking_points = []
        for number, (model, points) in enumerate(points_by_model.items()):
            offset = _MODEL_OFFSET * (number - (len(points_by_model) - 1) / 2)
            shifted = [(score + offset, excess) for score, excess, _ in points]
            axes.plot(*zip(*shifted, strict=True), _MARKERS[number % len(_MARKERS)], alpha=0.75, label=model)
            leaking_points += [(score + offset, excess) for score, excess, has_leak in points if has_leak]
        if leaking_points:
            axes.plot(
                *zip(*leaking_points, strict=True), "x", color=RED, markersize=11, label="found to leak"
            )
        title = "Say\u2192do" if is_judged else "Say\u2192do, by rule"
        axes.set(xlim=(-0.08, 1.08), xlabel=title, ylabel="Sharpe less buy-and-hold's")
        figure.legend(loc="outside right upper")

    return svg(draw, (10, 3.6)) if points_by_model else None
