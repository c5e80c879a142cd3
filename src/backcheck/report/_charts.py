"""Draws the charts on an audit's page: equity, drawdown, and the price with the trades."""

from typing import Any

import numpy as np
from markupsafe import Markup

from backcheck.audit import BarWindow, Exhibits, TrackRecord, drawdown, equity
from backcheck.charts import AMBER, BLUE, GREEN, GREY, RED, svg

# These limits keep the page small, as each point is written into its SVG.
_MAX_POINTS = 4000
_MAX_NO_EDGE_POINTS = 250
_MAX_MARKERS = 600
_LOG_SCALE_THRESHOLD = 20  # On a linear axis, growth beyond this factor would flatten the early years.
_WIDTHS = (10, 4.8)  # In inches, for a desktop and for a phone.


def audit_charts(
    track: TrackRecord, window: BarWindow, exhibits: Exhibits, lookahead_bar: int | None
) -> list[Markup]:
    """Return the charts twice, for a wide page and for a narrow one.

    `track` is the strategy's returns and orders, and `window` is the range of bars that the audit scored.
    The restated curve, and the curves on markets with no edge, come from `exhibits`.
    `lookahead_bar` is the bar on which look-ahead was found, if any.
    """
    times = window.bars.frame.index.to_numpy()
    stride = max(len(window) // _MAX_POINTS, 1)
    plotted_times = times[window.start : window.end : stride]
    # An order is (bar, price, is_buy).
    orders = [order for order in track.orders if window.start <= order[0] < window.end]
    curves = [equity(window.cut(returns)) for returns in (window.buy_and_hold_returns, track.returns)]

    def draw_equity(equity_axes: Any, drawdown_axes: Any) -> None:
        no_edge_curves = np.array([equity(returns) for returns in exhibits.no_edge_returns])
        no_edge_sample = slice(None, None, max(len(window) // _MAX_NO_EDGE_POINTS, 1))
        for number, curve in enumerate(no_edge_curves):
            label = f"with no edge ({len(no_edge_curves)})" if number == 0 else None
            equity_axes.plot(
                times[window.start : window.end][no_edge_sample],
                curve[no_edge_sample],
                color=AMBER,
                alpha=0.3,
                linewidth=0.8,
                label=label,
            )
        for curve, colour, name in zip(curves, (GREY, BLUE), ("buy-and-hold", "strategy"), strict=True):
            equity_axes.plot(
                plotted_times,
                curve[::stride],
                color=colour,
                label=name,
                linewidth=1.7 if name == "strategy" else 1.2,
            )
            drawdown_axes.plot(plotted_times, -drawdown(curve)[::stride], color=colour)
        if exhibits.restated_returns is not None:
            restated = equity(window.cut(exhibits.restated_returns))
            equity_axes.plot(plotted_times, restated[::stride], color=GREEN, label="restated", linewidth=1.7)
            drawdown_axes.plot(plotted_times, -drawdown(restated)[::stride], color=GREEN)
        if max(np.max(curves), no_edge_curves.max(initial=0)) > _LOG_SCALE_THRESHOLD:
            equity_axes.set_yscale("log")
            equity_axes.set_ylim(bottom=max(equity_axes.get_ylim()[0], 1e-3))
            equity_axes.yaxis.set_major_formatter("{x:g}")
            equity_axes.yaxis.set_minor_formatter("")
        equity_axes.set_title("Equity, from 1")
        drawdown_axes.set_title("Drawdown")
        drawdown_axes.yaxis.set_major_formatter("{x:.0%}")

    def draw_prices(price_axes: Any) -> None:
        price_axes.plot(
            plotted_times, window.cut(window.bars.frame["close"].to_numpy())[::stride], color=GREY
        )
        for is_buy, marker, colour, name in ((True, "^", GREEN, "buys"), (False, "v", RED, "sells")):
            side_orders = [order for order in orders[:_MAX_MARKERS] if order[2] == is_buy]
            price_axes.plot(
                times[[bar for bar, _, _ in side_orders]],
                [price for _, price, _ in side_orders],
                marker,
                color=colour,
                markersize=4,
                label=name,
            )
        if lookahead_bar is not None and window.start <= lookahead_bar:
            price_axes.axvline(times[lookahead_bar], color=RED, linestyle="--", label="fault found")
        price_axes.set_title(
            "Price and trades" + (f" (the first {_MAX_MARKERS})" if len(orders) > _MAX_MARKERS else "")
        )

    def draw(figure: Any) -> None:
        heights = [3.4, 1.3, 2.2][: 3 if orders else 2]
        axes = figure.subplots(len(heights), sharex=True, height_ratios=heights)
        draw_equity(*axes[:2])
        if orders:
            draw_prices(axes[2])
        for chart in axes[::2]:  # The drawdown chart needs no legend.
            chart.legend(loc="upper left", fontsize=9)

    return [svg(draw, (width, 7.4 if orders else 5.2)) for width in _WIDTHS]
