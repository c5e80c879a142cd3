"""Lays out the waterfall on an audit's page, which leads from the reported Sharpe ratio to the restated one.

Each fault that is taken out is one step, drawn as a bar from the ratio before it to the ratio after it.
"""

from typing import Literal, NamedTuple

from backcheck.audit import FAULT_WORDS, Audit

# A printed ratio this close to that of the curve is the same to the two decimals that the page shows.
_SAME_SHARPE = 0.005


class Row(NamedTuple):
    """One bar, which runs from the Sharpe ratio `before` to `after`. A total runs from 0."""

    label: str
    note: str
    kind: Literal["reported", "step", "restated", "benchmark"]
    before: float
    after: float


class Waterfall(NamedTuple):
    rows: list[Row]

    def percent(self, sharpe: float) -> float:
        """Return where a Sharpe ratio lies on the axis that all bars share, from 0 to 100."""
        ends = [0, *(row.after for row in self.rows)]
        return 100 * (sharpe - min(ends)) / (max(ends) - min(ends) or 1)


def waterfall(audit: Audit) -> Waterfall | None:
    """Return the waterfall of an audit's headline result, or None if that was not restated."""
    if not (audit.metrics and audit.restated):
        return None
    sharpe, printed = audit.metrics.sharpe, audit.printed.sharpe
    if printed is None:
        rows = [Row("As it runs", "The Sharpe ratio of its equity curve.", "reported", 0, sharpe)]
    else:
        rows = [Row("Reported", "The Sharpe ratio that it prints.", "reported", 0, printed)]
        if abs(printed - sharpe) > _SAME_SHARPE:
            note = "As Backcheck measures it: on the scored bars, with no risk-free rate."
            rows.append(Row("Its equity curve", note, "step", printed, sharpe))
    for step in audit.restated.steps:
        note = f"{step.detail} This step is an estimate." if step.is_estimate else step.detail
        rows.append(Row(f"It {FAULT_WORDS[step.kind]}", note, "step", rows[-1].after, step.sharpe))
    label = "Restated, as an estimate" if audit.restated.is_estimate else "Restated"
    note = "With every fault taken out." if audit.restated.steps else "No fault was found."
    rows.append(Row(label, note, "restated", 0, audit.restated.sharpe))
    if audit.buy_and_hold:
        rows.append(Row("Buy-and-hold", "", "benchmark", 0, audit.buy_and_hold.sharpe))
    return Waterfall(rows)
