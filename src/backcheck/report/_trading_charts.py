"""Draws the small charts near the top of an audit's page: Sharpe ratio against cost, and exposure."""

from typing import Any

import numpy as np
from markupsafe import Markup

from backcheck.audit.books import Books
from backcheck.charts import AMBER, BLUE, GREY, RED, svg

SMALL_CHART = (4.6, 2.7)
"""The size in inches of a chart that fits a phone, and shares a row on a desktop."""
# The axis of costs shows at least this many basis points, or else runs this far past the break-even.
_MIN_COST_SHOWN_BPS, _COST_MARGIN = 1, 1.5
_DEFAULT_COST_SHOWN_BPS = 20
_COST_POINTS = 25
_MAX_EXPOSURE_POINTS = 600  # Each point is written into the page.


def trading_charts(books: Books) -> list[Markup]:
    """Return the charts of a result's books."""
    return [
        svg(lambda figure: _draw_costs(figure.subplots(), books), SMALL_CHART),
        svg(lambda figure: _draw_exposure(figure.subplots(), books), SMALL_CHART),
    ]


def _draw_costs(axes: Any, books: Books) -> None:
    own_cost, break_even = books.trading.cost_bps, books.trading.break_even_bps
    highest = max(break_even or _DEFAULT_COST_SHOWN_BPS, own_cost or 0) * _COST_MARGIN
    costs = np.linspace(0, max(highest, _MIN_COST_SHOWN_BPS), _COST_POINTS)
    axes.plot(costs, [books.sharpe_at(cost) for cost in costs], color=BLUE, linewidth=1.8)
    axes.axhline(0, color=GREY, linewidth=0.8)
    if own_cost is not None:
        label = f"its own cost, {own_cost:z,.1f}"
        axes.plot(own_cost, books.sharpe_at(own_cost), "o", color=AMBER, label=label)
    if break_even:
        axes.plot(break_even, 0, "o", color=RED, label=f"break-even, {break_even:,.1f}")
    if own_cost is not None or break_even:
        axes.legend(loc="upper right", fontsize=9)
    axes.set_title("Sharpe ratio against cost")
    axes.set_xlabel("basis points of the value traded")


def _draw_exposure(axes: Any, books: Books) -> None:
    scored = books.scored
    starts = np.arange(0, len(scored), -(-len(scored) // _MAX_EXPOSURE_POINTS))
    times = scored.bars.frame.index.to_numpy()[scored.start : scored.end][starts]
    gross, net = scored.cut(books.exposure), scored.cut(books.net_exposure)
    # Each point shows the extremes of its bars, so that thinning hides no peak.
    longs, shorts = (np.maximum.reduceat((gross + sign * net) / 2, starts) for sign in (1, -1))
    axes.fill_between(times, longs, step="post", color=BLUE, alpha=0.6, linewidth=0, label="long")
    if shorts.any():
        axes.fill_between(times, -shorts, step="post", color=AMBER, alpha=0.7, linewidth=0, label="short")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, fontsize=9, borderpad=0)
    axes.axhline(1, color=GREY, linewidth=0.8, linestyle="--")
    axes.set_title("Exposure")
    axes.set_ylabel("times the account")
