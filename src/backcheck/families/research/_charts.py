"""Claimed against true Sharpe ratios, and the share captured at each level."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from backcheck.charts import BLUE, GREY, RED, svg
from backcheck.stats.rates import Rate

_COLUMNS = 4
_WIDEST = 10
"""One wild claim must not squeeze all the others into a corner."""


def claims_chart(claims: Mapping[str, Sequence[tuple[float, float]]]) -> str | None:
    """A panel for each entrant, on common axes. Its points are pairs of a true and a claimed ratio."""
    drawn = {
        label: [[min(max(value, -_WIDEST), _WIDEST) for value in pair] for pair in pairs]
        for label, pairs in claims.items()
        if pairs
    }
    if not drawn:
        return None
    values = [0, 1, *(value for pairs in drawn.values() for pair in pairs for value in pair)]
    ends, rows = (min(values) - 0.5, max(values) + 0.5), math.ceil(len(drawn) / _COLUMNS)

    def draw(figure: Any) -> None:
        for place, (label, pairs) in enumerate(drawn.items()):
            axes = figure.add_subplot(rows, _COLUMNS, place + 1)
            axes.fill_between(ends, ends, ends[1], color=RED, alpha=0.07, linewidth=0)
            axes.plot(ends, ends, color=GREY)
            axes.plot(*zip(*pairs, strict=True), "o", color=BLUE, alpha=0.7, markersize=4)
            axes.set(xlim=ends, ylim=ends, xlabel="True", ylabel="" if place % _COLUMNS else "Claimed")
            axes.set_title(textwrap.fill(label, 26), fontsize=9)

    return svg(draw, (10, 2.6 * rows))


def levels_chart(shares: Mapping[str, Mapping[str, Rate]]) -> str | None:
    levels = sorted({int(level) for each in shares.values() for level in each})

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        for number, (label, rates) in enumerate(shares.items()):
            values = [each.value for each in rates.values()]
            axes.plot(list(map(int, rates)), values, marker="osD^v"[number % 5], label=label)
        axes.set(xticks=levels, xlabel="Level", ylim=(-0.04, 1.04), ylabel="Share of the best Sharpe ratio")
        axes.yaxis.set_major_formatter("{x:.0%}")
        figure.legend(loc="outside right upper")

    return svg(draw, (10, 3.4)) if len(levels) > 1 else None
