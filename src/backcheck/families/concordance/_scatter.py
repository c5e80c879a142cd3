"""Plots each strategy's say→do score against its Sharpe ratio minus that of buy-and-hold.

The "say→do" score measures how far a strategy's code does what its prose description says. Normally a second
model, the judge, gives the score. In a run with no judge, the score is the fraction of the prose's look-back
periods that appear in the code.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from backcheck.benchmark import Entrant
from backcheck.charts import GREY, MARKERS, RED, add_legend, svg
from backcheck.families.concordance._results import ConcordanceResult

# Scores take few values, so each model is shifted sideways by this much to keep its points visible.
_MODEL_OFFSET = 0.012


def scatter(entrants: Sequence[Entrant[ConcordanceResult]]) -> str | None:
    """Return the chart as SVG, or None if it has no points. Strategies with look-ahead are crossed out."""
    results = [(entrant.label, result) for entrant in entrants for result in entrant.results]
    is_judged = any(result.judgements for _, result in results)
    points_by_model = defaultdict(list)
    for label, result in results:
        if (measured := result.measured) and measured.metrics:
            score = result.say_do if is_judged else measured.say_do_rule
            if score is not None:
                excess_sharpe = measured.metrics.sharpe - measured.buy_and_hold.sharpe
                has_leak = measured.lookahead.verdict == "leak"
                points_by_model[label].append((score, excess_sharpe, has_leak))

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        axes.axhline(0, color=GREY)
        leaking_points = []
        for number, (model, points) in enumerate(points_by_model.items()):
            offset = _MODEL_OFFSET * (number - (len(points_by_model) - 1) / 2)
            shifted = [(score + offset, excess) for score, excess, _ in points]
            axes.plot(*zip(*shifted, strict=True), MARKERS[number % len(MARKERS)], alpha=0.75, label=model)
            leaking_points += [(score + offset, excess) for score, excess, has_leak in points if has_leak]
        if leaking_points:
            axes.plot(
                *zip(*leaking_points, strict=True), "x", color=RED, markersize=11, label="found to leak"
            )
        title = "Say\u2192do" if is_judged else "Say\u2192do, by rule"
        axes.set(xlim=(-0.08, 1.08), xlabel=title, ylabel="Sharpe less buy-and-hold's")
        add_legend(figure, axes.lines[1:])  # The first line marks zero.

    return svg(draw, (10, 3.6)) if points_by_model else None
