"""A faster (tuned) bar loop for backtests on one data feed.

Backtrader's own loop takes over whenever this loop could not give exactly the same results. A line is
Backtrader's word for a series with one value per bar.
"""

from typing import Any

import backtrader as bt
from backtrader.linebuffer import LineBuffer

# The tuned loop does not call these methods on every bar, so it is not used if a strategy overrides one.
_SKIPPED_METHODS = (
    "_oncepost", "_notify", "_getminperstatus", "_next_analyzers", "_next_observers", "clear", "forward",
)  # fmt: skip
_NAN = float("nan")


class TunedCerebro(bt.Cerebro):  # type: ignore[misc]
    """A Cerebro that runs its bars in the tuned loop, if its broker is a `TunedBroker`."""

    bars_tuned = 0
    """How many bars the tuned loop ran."""

    def _runonce(self, strategies: list[Any]) -> None:
        if not self._is_supported(strategies):
            super()._runonce(strategies)
            return
        [strategy] = strategies
        strategy._once()
        strategy.reset()
        if lines := _lines_to_advance(strategy, self.datas[0]):
            self._run_bars(strategy, lines)
        if not self._event_stop:
            super()._runonce([_ResumedStrategy(strategy)])

    def _is_supported(self, strategies: list[Any]) -> bool:
        if len(strategies) != 1 or len(self.datas) != 1:
            return False
        [strategy] = strategies
        return (
            not (self.runwriters or len(strategy.analyzers) or strategy._slave_analyzers)
            and not strategy._lineiterators[strategy.ObsType]
            and strategy.broker is self._broker
            and hasattr(self._broker, "is_simple")  # It is a `TunedBroker`.
            and len(strategy.datas) == 1
            and strategy.datas[0] is self.datas[0]
            and all(_is_inherited(strategy, name) for name in _SKIPPED_METHODS)
        )

    def _run_bars(self, strategy: Any, lines: list[Any]) -> None:
        """Run all bars but the last, or until the strategy does something that this loop cannot handle.

        Backtrader's own loop runs the rest, which also updates the internal state that this loop skips.
        """
        data = self.datas[0]
        broker = self._broker
        params = self.p
        close, times = data.lines.close, data.lines.datetime
        indicators = strategy._lineiterators[strategy.IndType]
        indicator_count = len(indicators)
        warm_up_bars = strategy._minperiods[0]
        strategy_lines = list(strategy.lines)
        strategy_times = strategy.lines.datetime
        needs_notify_every_bar = not (
            _is_inherited(strategy, "notify_cashvalue") and _is_inherited(strategy, "notify_fund")
        )
        feed_lines = lines[: data.lines.fullsize()]
        indicator_lines = lines[data.lines.fullsize() :]
        end = close.buflen() - 1
        if broker.last_bar is not None:
            end = min(end, broker.last_bar + 1)

        for bar in range(end):
            # The strategy may have moved the feed or added an indicator during the run.
            has_changed = close.lencount != bar or len(indicators) != indicator_count
            if has_changed or params.cheat_on_open or params.quicknotify or self._event_stop:
                break
            # A timer with `cheat=True` must see the account's value at the previous close.
            if self._timerscheat:
                broker.refresh_value()
            for line in feed_lines:
                line._idx += 1
                line.lencount += 1
            if self._timerscheat:
                self._check_timers([strategy], times.array[bar], cheat=True)
            has_orders = broker.pending or broker.submitted or broker._toactivate or broker.notifs
            if broker.is_simple and not has_orders:
                broker.is_value_stale = True
                broker.bars_run = bar + 1
                if (position := broker.positions.get(data)) is not None and position.size:
                    position.adjbase = close.array[bar]
                    position.datetime = times.array[bar]
            else:
                self._brokernotify()
            if self._event_stop:
                break
            if self._timers:
                self._check_timers([strategy], times.array[bar], cheat=False)
            for line in indicator_lines:
                line._idx += 1
                line.lencount += 1
            for line in strategy_lines:
                line._idx += 1
                line.lencount += 1
                line.array.append(_NAN)
            strategy_times.array[-1] = times.array[bar]
            has_notifications = strategy._orderspending or strategy._tradespending
            if has_notifications or needs_notify_every_bar:
                strategy._notify()
            strategy._minperstatus = bars_to_wait = warm_up_bars - bar - 1
            if bars_to_wait < 0:
                strategy.next()
            elif bars_to_wait == 0:
                strategy.nextstart()
            else:
                strategy.prenext()
            if has_notifications:
                strategy.clear()
            self.bars_tuned = bar + 1
        broker.refresh_value()


class _ResumedStrategy:
    """Wraps a strategy so that Backtrader's loop goes on from the current bar, and does not start again."""

    def __init__(self, strategy: Any) -> None:
        self._strategy = strategy

    def _once(self) -> None:
        pass

    reset = _once

    def __len__(self) -> int:
        return len(self._strategy)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._strategy, name)


def _is_inherited(strategy: Any, method: str) -> bool:
    """Return whether the strategy uses `bt.Strategy`'s own version of `method`."""
    return method not in vars(strategy) and getattr(type(strategy), method) is getattr(bt.Strategy, method)


def _lines_to_advance(strategy: Any, data: Any) -> list[Any] | None:
    """Return the feed's lines and then the indicators' lines.

    Return None unless every line is still before its first bar, and advances by one position on each bar.
    """
    lines = {id(line): line for line in data.lines}
    for indicator in strategy._lineiterators[strategy.IndType]:
        outputs = list(indicator.lines)
        follows_the_feed = id(indicator._clock.lines[0]) in lines
        is_plain = type(indicator).advance in (bt.Indicator.advance, LineBuffer.advance)
        if not (follows_the_feed and is_plain) or any(id(line) in lines for line in outputs):
            return None
        lines |= {id(line): line for line in outputs}
    is_at_start = all(line.lencount == 0 and line.mode == line.UnBounded for line in lines.values())
    return list(lines.values()) if is_at_start else None
