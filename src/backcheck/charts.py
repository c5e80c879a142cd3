"""Draws charts as inline SVG, in the page's own text colour, so that they suit light and dark themes."""

import io
import textwrap
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from markupsafe import Markup

# Matplotlib needs a real colour for text. No chart uses this one, so `svg` can swap it for `currentColor`.
_TEXT_COLOUR_PLACEHOLDER = "#010203"
BLUE = "#3b78d8"
GREY = "#8b94a3"
GREEN = "#1f9d55"
RED = "#e0443a"
AMBER = "#d9952b"
MARKERS = "osD^vP<"
"""Seven markers and Matplotlib's ten colours give seventy series a look of their own."""
# A longer label would squeeze the plot beside the legend.
_LEGEND_CHARACTERS = 44
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "backcheck",
    "text.parse_math": False,
    "font.size": 10,
    "text.color": _TEXT_COLOUR_PLACEHOLDER,
    "axes.labelcolor": _TEXT_COLOUR_PLACEHOLDER,
    "xtick.color": _TEXT_COLOUR_PLACEHOLDER,
    "ytick.color": _TEXT_COLOUR_PLACEHOLDER,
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


def add_legend(figure: Any, lines: Sequence[Any]) -> None:
    """Name the `lines` beside the plot. By default, Matplotlib would skip a label that opens with "_"."""
    labels = [textwrap.fill(line.get_label(), _LEGEND_CHARACTERS) for line in lines]
    figure.legend(lines, labels, loc="outside right upper", fontsize="small")


def svg(draw: Callable[[Any], None], size: tuple[float, float]) -> Markup:
    """Call `draw` with a Matplotlib figure of `size` inches, and return the figure as an SVG element."""
    import matplotlib
    from matplotlib.figure import Figure

    buffer = io.StringIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # Matplotlib warns of glyphs that its font lacks, but the browser's fonts draw the text.
        warnings.simplefilter("ignore", UserWarning)
        figure = Figure(figsize=size, layout="constrained")
        draw(figure)
        figure.savefig(
            buffer,
            format="svg",
            transparent=True,
            metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")),
        )
    document = buffer.getvalue()
    return Markup(document[document.index("<svg") :].replace(_TEXT_COLOUR_PLACEHOLDER, "currentColor"))
