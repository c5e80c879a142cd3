"""Writes the report's findings on typed-in parameters. A lone peak is a warning, and never a fault."""

from collections.abc import Iterator
from statistics import fmean

from backcheck.audit._findings import Finding
from backcheck.audit.parameters._record import Neighbourhoods, Parameter

# Longer lists are cut short, to keep a finding readable.
_MAX_NAMED = 8


def parameter_findings(neighbourhoods: Neighbourhoods, *, trials: int) -> Iterator[Finding]:
    """Yield where the chosen values stand, and which constants were not moved. `trials` is the option."""
    parameters = neighbourhoods.parameters
    if peaks := [parameter for parameter in parameters if parameter.is_lone_peak]:
        yield _peak_finding(peaks, trials)
    if parameters:
        ranks = [
            f"{_label(parameter)} ranks {parameter.rank} of {len(parameter.neighbours) + 1}"
            for parameter in parameters
        ]
        sharpes = [neighbour.sharpe for parameter in parameters for neighbour in parameter.neighbours]
        message = (
            f"With one typed-in parameter moved at a time, it has Sharpe {min(sharpes):z.2f} to "
            f"{max(sharpes):z.2f}. Among its neighbours, {_listed(ranks)}."
        )
        yield Finding(level="note", topic="parameters", name="neighbours", message=message)
    if unmoved := neighbourhoods.unmoved:
        message = (
            "These constants were not moved, because the runs were used up or the strategy fails with other "
            f"values: {_listed(unmoved)}."
        )
        yield Finding(level="note", topic="parameters", name="not_moved", message=message)


def _peak_finding(peaks: list[Parameter], trials: int) -> Finding:
    sharpe = fmean(neighbour.sharpe for parameter in peaks for neighbour in parameter.neighbours)
    message = (
        f"Its result is a lone peak at {_listed(list(map(_label, peaks)))}: nearby values have Sharpe "
        f"{sharpe:z.2f} on average, against {peaks[0].sharpe:z.2f}."
    )
    if trials <= 1:
        message += " That is evidence of a search, so give the number of settings tried as --trials."
    return Finding(level="warning", topic="parameters", name="lone_peak", message=message)


def _label(parameter: Parameter) -> str:
    if parameter.name.isidentifier():
        return f"{parameter.name} = {parameter.value:g}"
    return f"the {parameter.value:g} on line {parameter.line}"


def _listed(phrases: list[str]) -> str:
    *first, last = phrases if len(phrases) <= _MAX_NAMED else [*phrases[:_MAX_NAMED], "others"]
    return f"{', '.join(first)} and {last}" if first else last
