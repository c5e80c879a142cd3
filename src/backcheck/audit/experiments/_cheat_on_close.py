"""Find an order that Backtrader's cheat-on-close setting filled at the very close on which it was decided."""

from collections.abc import Sequence

from backcheck.audit._faults import Fault
from backcheck.audit.blame import static_hints
from backcheck.audit.experiments._comparison import Difference
from backcheck.audit.experiments._lab import Experiment, Lab
from backcheck.engine import Backtest, Fill, Terms
from backcheck.market import Bars


def find_cheat_on_close(run: Backtest, feeds: Sequence[Bars]) -> Fill | None:
    """Return the first market order that was filled at the close on which it was placed.

    An honest fill would be at the next open.
    """
    # The events are in chronological order. A `Terms` event gives the broker's settings from then on.
    is_cheat_on = False
    for event in run.reported.events:
        if isinstance(event, Terms):
            is_cheat_on = event.cheat_on_close
        elif is_cheat_on and isinstance(event, Fill) and event.kind == "market" and event.placed >= 0:
            close, next_open = _close_and_next_open(event, feeds)
            if abs(event.price - close) <= abs(event.price - next_open):
                return event
    return None


def _close_and_next_open(fill: Fill, feeds: Sequence[Bars]) -> tuple[float, float]:
    """Return the close on which an order was placed, and the open at which it should have been filled."""
    frame = feeds[fill.feed].frame
    next_bar = int(frame.index.searchsorted(feeds[0].frame.index[fill.placed], "right"))
    return frame["close"].iloc[max(next_bar - 1, 0)], frame["open"].iloc[min(next_bar, len(frame) - 1)]


def _run(lab: Lab) -> None:
    subject, feeds = lab.subject, [asset.bars for asset in lab.panel.assets]
    if not (subject.backtest and (fill := find_cheat_on_close(subject.backtest, feeds))):
        return
    day, (_, next_open) = subject.label(fill.placed), _close_and_next_open(fill, feeds)
    difference = Difference(fill.placed, f"a fill at {fill.price:.6g}", f"a fill at {next_open:.6g}")
    evidence = (
        f"Cheat-on-close is on: an order decided at the close of {day} gets {difference.with_future}, "
        f"that same close. The next open gives {difference.without_future}."
    )
    setting_lines = (hint.line for hint in static_hints(subject.code) if hint.pattern == "cheat-on-close")
    lab.leak = difference, "cheat_on_close"
    lab.record_fault(Fault(kind="same_bar", line=next(setting_lines, fill.line), evidence=evidence, bar=day))


EXPERIMENT = Experiment("cheat-on-close", lambda lab: lab.subject.backtest is not None, _run)
