"""Defines `Exhibits`: the series and the source files that an audit's page shows. They are never stored."""

from dataclasses import dataclass
from typing import Self

from backcheck.audit._audited_result import AuditedResult
from backcheck.audit._metrics import BarWindow
from backcheck.audit._track import TrackRecord
from backcheck.audit.books import Books
from backcheck.engine import Execution
from backcheck.market import Floats

# More fills would only make the page long.
_MAX_FILLS_SHOWN = 200


@dataclass(frozen=True)
class Exhibits:
    """What the page draws of the headline result."""

    track: TrackRecord | None
    scored: BarWindow | None
    """The bars over which the metrics are computed."""
    books: Books | None
    restated_returns: Floats | None
    """The return on each bar of `scored.bars` with every fault taken out, if that differs and is known."""
    no_edge_returns: list[Floats]
    """The strategy's returns on each simulated market in which no strategy has an edge."""
    fills: list[tuple[str, Execution]]
    """The earliest fills, each paired with its date."""
    modules: dict[str, str]
    """The text of each of the program's own modules, by its path."""

    @classmethod
    def of(cls, result: AuditedResult) -> Self:
        first_run, fills = result.first_run, []
        if subject := first_run.subject:
            fills = [(subject.label(fill.bar), fill) for fill in subject.observed.fills[:_MAX_FILLS_SHOWN]]
        return cls(
            track=first_run.track,
            scored=result.scored,
            books=result.books,
            restated_returns=result.restatement.returns if result.restatement else None,
            no_edge_returns=result.examination.no_edge_returns,
            fills=fills,
            modules=dict(first_run.sources.files) if first_run.sources else {},
        )
