"""Charts as inline SVG, which takes its ink from the page and so suits light and dark alike."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from backcheck.audit import BarWindow, TrackRecord, drawdown, equity, market_returns
from backcheck.market import Floats

_INK = "#010203"
_BLUE, _GREY, _GREEN, _RED, _AMBER = "#3b78d8", "#8b94a3", "#1f9d55", "#e0443a", "#d9952b"
_MOST_POINTS, _MOST_POINTS_OF_THE_FAN, _MOST_MARKERS = 4000, 250, 600
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "backcheck",
    "text.parse_math": False,
    "font.size": 10,
    "text.color": _INK,
    "axes.labelcolor": _INK,
    "xtick.color": _INK,
    "ytick.color": _INK,
    "axes.edgecolor": _GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": _GREY,
    "grid.alpha": 0.25,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "date.converter": "concise",
}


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
                color=_AMBER,
                alpha=0.3,
                linewidth=0.8,
                label=label,
            )
        for curve, colour, name in zip(curves, (_GREY, _BLUE), ("buy-and-hold", "strategy"), strict=True):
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
        price.plot(shown, scored.cut(scored.bars.frame["close"].to_numpy())[::step], color=_GREY)
        for is_buy, marker, colour, name in ((True, "^", _GREEN, "buys"), (False, "v", _RED, "sells")):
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
            price.axvline(times[leak_bar], color=_RED, linestyle="--", label="fault found")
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

    return [_svg(draw, (width, 7.4 if orders else 5.2)) for width in (10, 4.8)]


def scatter_chart(points: Mapping[str, Sequence[tuple[float, float]]], x_title: str) -> Markup:
    def draw(figure: Any) -> None:
        axes = figure.subplots()
        axes.axhline(0, color=_GREY)
        for number, (name, pairs) in enumerate(points.items()):
            nudge = 0.012 * (
                number - (len(points) - 1) / 2
            )  # Scores take few values, so models would overlap.
            axes.plot(
                [x + nudge for x, _ in pairs],
                [y for _, y in pairs],
                "osD^v"[number % 5],
                alpha=0.75,
                label=name,
            )
        axes.set(xlim=(-0.08, 1.08), xlabel=x_title, ylabel="Sharpe less buy-and-hold's")
        figure.legend(loc="outside right upper")

    return _svg(draw, (10, 3.6))


def _svg(draw: Callable[[Any], None], size: tuple[float, float]) -> Markup:
    import matplotlib
    from matplotlib.figure import Figure

    text = io.StringIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter(
            "ignore", UserWarning
        )  # The browser has the glyphs that Matplotlib's font lacks.
        figure = Figure(figsize=size, layout="constrained")
        draw(figure)
        figure.savefig(
            text,
            format="svg",
            transparent=True,
            metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")),
        )
    svg = text.getvalue()
    return Markup(svg[svg.index("<svg") :].replace(_INK, "currentColor"))
