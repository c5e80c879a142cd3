"""Draws a small chart for each typed-in parameter: the Sharpe ratio at and near its chosen value."""

from functools import partial
from typing import Any

from markupsafe import Markup

from backcheck.audit import Parameter
from backcheck.charts import AMBER, BLUE, GREY, RED, svg
from backcheck.report._trading_charts import SMALL_CHART

# The space above and below the points, as a fraction of their range. The legend needs it.
_MARGIN = 0.15


def parameter_charts(parameters: list[Parameter]) -> list[Markup]:
    """Return the charts. They share one scale, which includes 0, so that small differences look small."""
    sharpes = [0, *(parameter.sharpe for parameter in parameters)]
    sharpes += [neighbour.sharpe for parameter in parameters for neighbour in parameter.neighbours]
    margin = _MARGIN * (max(sharpes) - min(sharpes))
    limits = min(sharpes) - margin, max(sharpes) + margin
    return [svg(partial(_draw, parameter, limits), SMALL_CHART) for parameter in parameters]


def _draw(parameter: Parameter, limits: tuple[float, float], figure: Any) -> None:
    axes = figure.subplots()
    points = [(neighbour.value, neighbour.sharpe) for neighbour in parameter.neighbours]
    values, sharpes = zip(*sorted([*points, (parameter.value, parameter.sharpe)]), strict=True)
    axes.plot(values, sharpes, "o-", color=BLUE, linewidth=1.8, markersize=4)
    colour, label = (RED, "chosen: a lone peak") if parameter.is_lone_peak else (AMBER, "chosen")
    axes.plot(parameter.value, parameter.sharpe, "o", color=colour, markersize=8, label=label)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set_ylim(limits)
    axes.set_xticks(values, [f"{value:g}" for value in values])
    axes.legend(loc="best", fontsize=9)
    axes.set_title("Sharpe ratio near a parameter")
    axes.set_xlabel(f"{parameter.name}, line {parameter.line}", parse_math=False)
