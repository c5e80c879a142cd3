"""Backtrader's bar loop without its bookkeeping. What it cannot do exactly, the stock loop does."""

from typing import Any

import backtrader as bt
from backtrader.linebuffer import LineBuffer

_SKIPPED_METHODS = (
    "_oncepost", "_notify", "_getminperstatus", "_next_analyzers", "_next_observers", "clear", "forward",
)  # fmt: skip
_NAN = float("nan")


class TunedCerebro(bt.Cerebro):  # type: ignore[misc]
    """Needs an `IdlingBroker`. `bars_tuned` counts the bars that the stock loop did not run."""

    bars_tuned = 0

    def _runonce(self, strategies: list[Any]) -> None:
        if not self._is_supported(strategies):
            super()._runonce(strategies)
            return
        [strategy] = strategies
        strategy._once()
        strategy.reset()
        if lines := _lines_in_step(strategy, self.datas[0]):
            self._run_bars(strategy, lines)
        if not self._event_stop:
            super()._runonce([_Started(strategy)])

    def _is_supported(self, strategies: list[Any]) -> bool:
        if len(strategies) != 1 or len(self.datas) != 1:
            return False
        [strategy] = strategies
        return (
            not (self.runwriters or len(strategy.analyzers) or strategy._slave_analyzers)
            and not strategy._lineiterators[strategy.ObsType]
            and strategy.broker is self._broker
            and hasattr(self._broker, "is_simple")
            and len(strategy.datas) == 1
            and strategy.datas[0] is self.datas[0]
            and all(_is_stock(strategy, name) for name in _SKIPPED_METHODS)
        )

    def _run_bars(self, strategy: Any, lines: list[Any]) -> None:
        """All bars but the last, which the stock loop runs so that it leaves everything up to date."""
        data, broker, settings = self.datas[0], self._broker, self.p
        close, times = data.lines.close, data.lines.datetime
        indicators = strategy._lineiterators[strategy.IndType]
        indicator_count, first_bar = len(indicators), strategy._minperiods[0]
        own_lines, own_times = list(strategy.lines), strategy.lines.datetime
        wants_every_bar = not (_is_stock(strategy, "notify_cashvalue") and _is_stock(strategy, "notify_fund"))
        of_data, of_indicators = lines[: data.lines.fullsize()], lines[data.lines.fullsize() :]

        end = close.buflen() - 1
        if broker.last_bar is not None:
            end = min(end, broker.last_bar + 1)

        for bar in range(end):
            is_disturbed = close.lencount != bar or len(indicators) != indicator_count
            if is_disturbed or settings.cheat_on_open or settings.quicknotify or self._event_stop:
                break
            if self._timerscheat:  # Such a timer must see the account's value at the previous close.
                broker.refresh_value()
            for line in of_data:
                line._idx += 1
                line.lencount += 1
            if self._timerscheat:
                self._check_timers([strategy], times.array[bar], cheat=True)
            if broker.is_simple and not (
                broker.pending or broker.submitted or broker._toactivate or broker.notifs
            ):
                broker.is_value_stale, broker.bars_run = True, bar + 1
                if (position := broker.positions.get(data)) is not None and position.size:
                    position.adjbase, position.datetime = close.array[bar], times.array[bar]
            else:
                self._brokernotify()
            if self._event_stop:
                break
            if self._timers:
                self._check_timers([strategy], times.array[bar], cheat=False)
            for line in of_indicators:
                line._idx += 1
                line.lencount += 1
            for line in own_lines:
                line._idx += 1
                line.lencount += 1
                line.array.append(_NAN)
            own_times.array[-1] = times.array[bar]
            has_news = strategy._orderspending or strategy._tradespending
            if has_news or wants_every_bar:
                strategy._notify()
            strategy._minperstatus = bars_to_wait = first_bar - bar - 1
            if bars_to_wait < 0:
                strategy.next()
            elif bars_to_wait == 0:
                strategy.nextstart()
            else:
                strategy.prenext()
            if has_news:
                strategy.clear()
            self.bars_tuned = bar + 1
        broker.refresh_value()


class _Started:
    """A strategy whose indicators are computed, so that the stock loop goes on from the current bar."""

    def __init__(self, strategy: Any) -> None:
        self._strategy = strategy

    def _once(self) -> None:
        pass

    reset = _once

    def __len__(self) -> int:
        return len(self._strategy)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._strategy, name)


def _is_stock(strategy: Any, method: str) -> bool:
    return method not in vars(strategy) and getattr(type(strategy), method) is getattr(bt.Strategy, method)


def _lines_in_step(strategy: Any, data: Any) -> list[Any] | None:
    """The feed's lines and then the indicators', if each of them moves on by one with every bar."""
    lines = {id(line): line for line in data.lines}
    for indicator in strategy._lineiterators[strategy.IndType]:
        own = list(indicator.lines)
        follows_the_feed = id(indicator._clock.lines[0]) in lines
        is_plain = type(indicator).advance in (bt.Indicator.advance, LineBuffer.advance)
        if not (follows_the_feed and is_plain) or any(id(line) in lines for line in own):
            return None
        lines |= {id(line): line for line in own}
    is_at_start = all(line.lencount == 0 and line.mode == line.UnBounded for line in lines.values())
    return list(lines.values()) if is_at_start else None
