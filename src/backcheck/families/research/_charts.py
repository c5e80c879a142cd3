"""Draws the two charts of the research report.

The first chart plots the Sharpe ratio that each answer claimed against its true Sharpe ratio. The second
plots the "share" at each difficulty level. The share is the true Sharpe ratio divided by the best achievable
one. An entrant is a model, or a fixed baseline answer, that is being evaluated.
"""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from backcheck.charts import BLUE, GREY, MARKERS, RED, add_legend, svg
from backcheck.stats.rates import Rate

_PLOTS_PER_ROW = 4
_AXIS_LIMIT = 10
"""Sharpe ratios are clipped to plus or minus this value, so that one outlier cannot dominate the axes."""


def claims_chart(claims: Mapping[str, Sequence[tuple[float, float]]]) -> str | None:
    """Return an SVG with one plot for each entrant, or None if there are no claims.

    `claims` maps each entrant's label to its (true, claimed) Sharpe ratios.
    """
    points = {
        label: [[min(max(value, -_AXIS_LIMIT), _AXIS_LIMIT) for value in pair] for pair in pairs]
        for label, pairs in claims.items()
        if pairs
    }
    if not points:
        return None
    values = [0, 1, *(value for pairs in points.values() for pair in pairs for value in pair)]
    limits = (min(values) - 0.5, max(values) + 0.5)
    rows = math.ceil(len(points) / _PLOTS_PER_ROW)

    def draw(figure: Any) -> None:
        for index, (label, pairs) in enumerate(points.items()):
            axes = figure.add_subplot(rows, _PLOTS_PER_ROW, index + 1)
            axes.fill_between(limits, limits, limits[1], color=RED, alpha=0.07, linewidth=0)
            axes.plot(limits, limits, color=GREY)
            axes.plot(*zip(*pairs, strict=True), "o", color=BLUE, alpha=0.7, markersize=4)
            axes.set(
                xlim=limits, ylim=limits, xlabel="True", ylabel="" if index % _PLOTS_PER_ROW else "Claimed"
            )
            axes.set_title(textwrap.fill(label, 26), fontsize=9)

    return svg(draw, (10, 2.6 * rows))


def levels_chart(shares: Mapping[str, Mapping[str, Rate]]) -> str | None:
    """Return an SVG of each entrant's share by level, or None if there is only one level.

    `shares` maps each entrant's label to its mean share at each level.
    """
    levels = sorted({int(level) for rates in shares.values() for level in rates})

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        for number, (label, rates) in enumerate(shares.items()):
            values = [rate.value for rate in rates.values()]
            axes.plot(list(map(int, rates)), values, marker=MARKERS[number % len(MARKERS)], label=label)
        axes.set(xticks=levels, xlabel="Level", ylim=(-0.04, 1.04), ylabel="Share of the best Sharpe ratio")
        axes.yaxis.set_major_formatter("{x:.0%}")
        add_legend(figure, axes.lines)

    return svg(draw, (10, 3.4)) if len(levels) > 1 else None
