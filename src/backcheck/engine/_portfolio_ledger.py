"""An account of several feeds, recomputed outside the sandbox from fills that the bars bear out."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from backcheck.engine._ledger import ForgeryError, Ledger
from backcheck.engine._prices import Candle, why_impossible
from backcheck.engine._report import CashChange, Fill, Report, Terms

if TYPE_CHECKING:  # The sandbox loads this package, and must not load the market's generator.
    from backcheck.market import Bars


def replay_portfolio(report: Report, feeds: Sequence["Bars"], *, cash: float, commission: float) -> Ledger:
    """The value is under the given cash and commission, whatever the strategy set. Raises `ForgeryError`."""
    if report.bars_run > len(feeds[0]):
        raise ForgeryError(f"the run reports {report.bars_run} bars, and there are {len(feeds[0])}")
    quotes = [_Quotes(bars, feeds[0]) for bars in feeds]
    given = terms = Terms(commission=commission)
    fills: list[Fill] = []
    notes, trades = set(), 0
    held: defaultdict[int, float] = defaultdict(float)
    for event in report.events:
        if isinstance(event, Terms):
            terms = event
            changed = [name for name, value in event if name != "bar" and value != getattr(given, name)]
            notes |= {f"changed the broker's {name} setting" for name in changed}
        elif isinstance(event, CashChange):
            notes.add(f"called {event.event}")
        else:
            is_in_turn = (fills[-1].bar if fills else 0) <= event.bar < report.bars_run
            if not (is_in_turn and event.feed < len(feeds) and event.placed <= event.bar):
                raise ForgeryError("a fill is reported on a feed or bar that the broker did not work on")
            quotes[event.feed].check(event, terms)
            trades += held[event.feed] * (held[event.feed] + event.size) < 0 or not held[event.feed]
            held[event.feed] += event.size
            cash -= (event.size + abs(event.size) * commission) * event.price
            fills.append(event)
    value = cash + sum(size * quotes[feed].closes[report.bars_run - 1] for feed, size in held.items())
    if not math.isfinite(value):
        raise ForgeryError("the account's value is not a finite number")
    return Ledger(fills, trades, value, [f"The strategy {note}." for note in sorted(notes)])


class _Quotes:
    """What Backtrader's broker sees of one feed on each bar of the clock."""

    def __init__(self, bars: "Bars", clock: "Bars") -> None:
        self._symbol, self._clock = bars.symbol, clock
        times, clock_times = bars.frame.index.to_numpy(), clock.frame.index.to_numpy()
        # Before a feed's first bar this is -1, and Backtrader too then reads the last.
        self._rows = np.searchsorted(times, clock_times, "right") - 1
        self._is_fresh = times[self._rows] == clock_times
        self._candles = bars.frame.to_numpy()[self._rows, : len(Candle._fields)]
        self.closes: list[float] = self._candles[:, -1].tolist()

    def check(self, fill: Fill, terms: Terms) -> None:
        is_cheating = terms.cheat_on_close or terms.cheat_on_open
        if not fill.size:
            reason: str | None = "it is empty"
        elif fill.kind == "market" and not (self._is_fresh[fill.bar] or is_cheating):
            reason = "there is no bar then"
        else:
            reason = why_impossible(fill, terms, Candle(*self._candles[fill.bar].tolist()), self.closes)
        if reason:
            what = f"{fill.size:g} {self._symbol} at {fill.price:g} on {self._clock.label(fill.bar)}"
            raise ForgeryError(f"a fill of {what} is false: {reason}", fill.line)
