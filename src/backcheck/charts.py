"""Charts as inline SVG, which takes its ink from the page and so suits light and dark alike."""

import io
import warnings
from collections.abc import Callable
from typing import Any

from markupsafe import Markup

_INK = "#010203"
BLUE, GREY, GREEN, RED, AMBER = "#3b78d8", "#8b94a3", "#1f9d55", "#e0443a", "#d9952b"
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "backcheck",
    "text.parse_math": False,
    "font.size": 10,
    "text.color": _INK,
    "axes.labelcolor": _INK,
    "xtick.color": _INK,
    "ytick.color": _INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": GREY,
    "grid.alpha": 0.25,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "date.converter": "concise",
}


def svg(draw: Callable[[Any], None], size: tuple[float, float]) -> Markup:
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
