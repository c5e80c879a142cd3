"""The charts of an audit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from backcheck.audit import BarWindow, TrackRecord, drawdown, equity, market_returns
from backcheck.charts import AMBER, BLUE, GREEN, GREY, RED, svg
from backcheck.market import Floats

_MOST_POINTS, _MOST_POINTS_OF_THE_FAN, _MOST_MARKERS = 4000, 250, 600


def audit_charts(
    track: TrackRecord, scored: BarWindow, no_edge: Sequence[Floats], leak_bar: int | None
) -> list[Markup]:
    """Equity over that with no edge, drawdown, and price and trades: for a wide page and a narrow one."""
    times, step = scored.bars.frame.index.to_numpy(), max(len(scored) // _MOST_POINTS, 1)
    shown = times[scored.start : scored.end : step]
    orders = [order for order in track.orders if scored.start <= order[0] < scored.end]
    curves = [equity(scored.cut(returns)) for returns in (market_returns(scored.bars), track.returns)]

    def draw_equity(growth: Any, falls: Any) -> None:
        fan = np.array([equity(each) for each in no_edge])
        sparse = slice(None, None, max(len(scored) // _MOST_POINTS_OF_THE_FAN, 1))
        for number, curve in enumerate(fan):
            label = f"with no edge ({len(fan)})" if number == 0 else None
            growth.plot(
                times[scored.start : scored.end][sparse],
                curve[sparse],
                color=AMBER,
                alpha=0.3,
                linewidth=0.8,
                label=label,
            )
        for curve, colour, name in zip(curves, (GREY, BLUE), ("buy-and-hold", "strategy"), strict=True):
            growth.plot(
                shown, curve[::step], color=colour, label=name, linewidth=1.7 if name == "strategy" else 1.2
            )
            falls.plot(shown, -drawdown(curve)[::step], color=colour)
        if max(np.max(curves), fan.max(initial=0)) > 20:
            growth.set_yscale("log")
            growth.set_ylim(bottom=max(growth.get_ylim()[0], 1e-3))
            growth.yaxis.set_major_formatter("{x:g}")
            growth.yaxis.set_minor_formatter("")
        growth.set_title("Equity, from 1")
        falls.set_title("Drawdown")
        falls.yaxis.set_major_formatter("{x:.0%}")

    def draw_prices(price: Any) -> None:
        price.plot(shown, scored.cut(scored.bars.frame["close"].to_numpy())[::step], color=GREY)
        for is_buy, marker, colour, name in ((True, "^", GREEN, "buys"), (False, "v", RED, "sells")):
            picked = [order for order in orders[:_MOST_MARKERS] if order[2] == is_buy]
            price.plot(
                times[[bar for bar, _, _ in picked]],
                [level for _, level, _ in picked],
                marker,
                color=colour,
                markersize=4,
                label=name,
            )
        if leak_bar is not None and scored.start <= leak_bar:
            price.axvline(times[leak_bar], color=RED, linestyle="--", label="fault found")
        price.set_title(
            "Price and trades" + (f" (the first {_MOST_MARKERS})" if len(orders) > _MOST_MARKERS else "")
        )

    def draw(figure: Any) -> None:
        heights = [3.4, 1.3, 2.2][: 3 if orders else 2]
        axes = figure.subplots(len(heights), sharex=True, height_ratios=heights)
        draw_equity(*axes[:2])
        if orders:
            draw_prices(axes[2])
        for each in axes[::2]:
            each.legend(loc="upper left", fontsize=9)

    return [svg(draw, (width, 7.4 if orders else 5.2)) for width in (10, 4.8)]
