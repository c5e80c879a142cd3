"""The three forms of strategy, as experiments see them."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Literal

import numpy as np

from backcheck.audit._blame import line_of_leak
from backcheck.audit._flow import Flow
from backcheck.audit._observation import Observation
from backcheck.audit._track import backtest_track, signal_track
from backcheck.audit.experiments import Decider, Difference, Subject
from backcheck.engine import Backtest, Decision, Engine, Execution, Notes, Order, Terms, WholeScript
from backcheck.market import Bars, Floats, Panel

_TOLERANCE = 1e-6
_BARS_IN_A_BATCH = 20_000


class ScriptSubject(Subject):
    """`roots` are the lines and the names at which its result appears."""

    def __init__(self, script: WholeScript, observed: Observation, roots: tuple[set[int], set[str]]) -> None:
        self._script, self.observed, self.roots = script, observed, roots
        self.code, self.panel, self.seconds, self.jobs = (
            script.code,
            script.serving.panel,
            script.seconds,
            script.jobs,
        )

    def observe(self, panels: Sequence[Panel], seed: int = 0) -> list[Observation | None]:
        reports = (self._script.run(panel, seed=seed) for panel in panels)
        return [Observation.of(each.result, self.panel) if each and each.result else None for each in reports]

    def notes(self, panel: Panel, step: int, seconds: float) -> Notes:
        if seconds < self.seconds:
            return Notes()
        first, cut, end = (
            panel.first_after(0, int(each))
            for each in (self.observed.steps[0], step, self.observed.steps[-1])
        )
        lengths = max(end - cut, 0), int(0.9 * (end - first)), max(len(each.times) for each in panel.assets)
        report = self._script.run(panel, noted=(panel.stamps[step], *lengths), seconds=seconds)
        return (
            report.notes if report and not (report.raised and report.raised.type == "OutOfTime") else Notes()
        )


class FunctionSubject(Decider[Floats]):
    call_seconds: float | None = None

    commission = 0.0
    usual_cuts = 800

    @cached_property
    def observed(self) -> Observation:  # type: ignore[override]
        return self._observation(self.seen, self.bars)

    @property
    def runs_in_a_batch(self) -> int:
        return int(np.clip(min(_BARS_IN_A_BATCH / len(self.bars), 0.5 / max(self.seconds, 1e-3)), 1, 6))

    def observe(self, panels: Sequence[Panel], seed: int = 0) -> list[Observation | None]:
        markets = [panel.bars() for panel in panels]
        calls = zip(self.engine.call_on_each(self.code, markets), markets, strict=True)
        return [None if call.signal is None else self._observation(call.signal, bars) for call, bars in calls]

    def _observation(self, signal: Floats, bars: Bars) -> Observation:
        return Observation(
            np.arange(len(bars)), signal_track(np.clip(signal, -1e6, 1e6), bars, self.commission).returns
        )

    def decide(self, bars: Bars, lengths: Sequence[int], seed: int = 0) -> list[Floats | None]:
        calls = self.engine.call(self.code, bars, lengths, seed=seed, seconds=self.call_seconds)
        return [call.signal for call in calls]

    def decision_bars(self) -> list[int]:
        signal = np.clip(self.seen, -1e9, 1e9)
        turns = np.flatnonzero(np.diff(np.sign(signal), prepend=0))
        return list(map(int, turns if len(turns) > 2 else np.flatnonzero(np.diff(signal, prepend=0))))

    def difference(self, other: Floats, last: int, *, at_the_open: bool = False) -> Difference | None:
        is_same = np.isclose(self.seen[: last + 1], other[: last + 1], rtol=_TOLERANCE, atol=_TOLERANCE)
        if is_same.all():
            return None
        bar = int(np.argmin(is_same))
        return Difference(
            bar, f"a position of {self.seen[bar] + 0:.6g}", f"a position of {other[bar] + 0:.6g}"
        )

    def declines(self, other: Floats) -> bool:
        return not other.any()

    def blame(self, found: Difference, last: int, other_bars: Sequence[Bars]) -> int | None:
        def notes(bars: Bars) -> Notes:
            return self.engine.call(self.code, bars, [len(bars)], noted_bars=last + 1)[0].notes

        ours, flow = notes(self.bars), Flow(self.code, set(), {"strategy"})
        for bars in other_bars:
            if line := line_of_leak(flow, ours, notes(bars)):
                return line
        return next((hint.line for hint in self.hints), None)


class ClassSubject(Decider[list[Decision]]):
    """`run` must have been watched."""

    def __init__(
        self, engine: Engine, code: str, bars: Bars, run: Backtest, *, cash: float, commission: float
    ) -> None:
        super().__init__(engine, code, bars, run.reported.decisions, run.seconds)
        self._run, self._cash, self._commission = run, cash, commission
        self.leads = [bar for bar in run.reported.reads_ahead if -1 <= bar < len(bars)]
        self.needs_stock = run.engine == "stock"
        self.acts_at_the_open = any(fill.bar == fill.placed for fill in run.fills)

    @cached_property
    def observed(self) -> Observation:  # type: ignore[override]
        prices = self.bars.frame.to_numpy()
        orders = [
            Order(each.bar, "", _kind(each.action), each.size, each.price, each.line)
            for each in self.seen
            if "cancel" not in each.action
        ]
        fills = [
            Execution(
                each.bar,
                "",
                _kind(each.kind),
                each.size,
                each.price,
                each.line,
                each.placed,
                *prices[each.bar, :3],
            )
            for each in self._run.fills
        ]
        return Observation(
            np.arange(len(self.bars)), self._returns(self._run, self.bars), orders, fills, has_broker=True
        )

    def observe(self, panels: Sequence[Panel], seed: int = 0) -> list[Observation | None]:
        markets = [panel.bars() for panel in panels]
        runs = (
            (
                self.engine.run(
                    self.code, bars, cash=self._cash, commission=self._commission, stock=self.needs_stock
                ),
                bars,
            )
            for bars in markets
        )
        return [
            None if run.error else Observation(np.arange(len(bars)), self._returns(run, bars))
            for run, bars in runs
        ]

    def _returns(self, run: Backtest, bars: Bars) -> Floats:
        return backtest_track(run, bars, cash=self._cash, commission=self._commission).returns

    def decide(self, bars: Bars, lengths: Sequence[int], seed: int = 0) -> list[list[Decision] | None]:
        return self.engine.decisions(
            self.code,
            [bars],
            lengths,
            cash=self._cash,
            commission=self._commission,
            seed=seed,
            stock=self.needs_stock,
        )

    def decide_on_each(self, markets: Sequence[Bars]) -> list[list[Decision] | None]:
        lengths = list(map(len, markets))
        return self.engine.decisions(
            self.code, markets, lengths, cash=self._cash, commission=self._commission, stock=self.needs_stock
        )

    def trades(self) -> dict[int, int]:
        return {
            each.bar: 1 if each.size > 0 else -1
            for each in reversed(self.seen)
            if "cancel" not in each.action
        }

    def decision_bars(self) -> list[int]:
        # The fills are checked, so a strategy cannot steer the cuts away by what it reports.
        return sorted({fill.placed for fill in self._run.fills} | {each.bar for each in self.seen})

    def difference(self, other: list[Decision], last: int, *, at_the_open: bool = False) -> Difference | None:
        def until(decisions: list[Decision]) -> list[Decision]:
            return [
                each
                for each in decisions
                if each.bar < last or (each.bar == last and (each.is_early or not at_the_open))
            ]

        for ours, theirs in zip_longest(until(self.seen), until(other)):
            if not (ours and theirs and _is_same(ours, theirs)):
                bar = min(each.bar for each in (ours, theirs) if each)
                ours, theirs = (each if each and each.bar == bar else None for each in (ours, theirs))
                line = next(each.line for each in (ours, theirs) if each)
                return Difference(min(max(bar, 0), last), _in_words(ours), _in_words(theirs), line)
        return None

    def blame(self, found: Difference, last: int, other_bars: Sequence[Bars]) -> int | None:
        reads = self._run.reported.reads_ahead
        if earlier := [bar for bar in reads if bar <= found.bar]:
            return reads[max(earlier)]
        hinted = (hint.line for hint in self.hints if not hint.pattern.startswith("cheat"))
        return next(hinted, found.line)

    def cheat_on_close(self) -> Difference | None:
        is_on, closes = False, self.bars.frame["close"].to_numpy()
        for event in self._run.reported.events:
            if isinstance(event, Terms):
                is_on = event.cheat_on_close
            elif is_on and event.event == "fill" and event.kind == "market" and event.placed >= 0:
                later_open = self.bars.frame["open"].iat[event.bar]
                if abs(event.price - closes[event.placed]) <= abs(event.price - later_open):
                    line = next(
                        (hint.line for hint in self.hints if hint.pattern == "cheat-on-close"), event.line
                    )
                    return Difference(
                        event.placed, f"a fill at {event.price:.6g}", f"a fill at {later_open:.6g}", line
                    )
        return None


def _kind(words: str) -> Literal["market", "limit", "stop"]:
    return "stop" if "stop" in words.lower() else "limit" if "limit" in words.lower() else "market"


def _is_same(ours: Decision, theirs: Decision) -> bool:
    figures = zip(ours[3:6], theirs[3:6], strict=True)
    return ours[:3] == theirs[:3] and all(
        math.isclose(a, b, rel_tol=_TOLERANCE) or (math.isnan(a) and math.isnan(b)) for a, b in figures
    )


def _in_words(decision: Decision | None) -> str:
    if decision is None:
        return "no order"
    price = f" at {decision.price:.6g}" if decision.price else ""
    return f"a {decision.action} to {'buy' if decision.size > 0 else 'sell'} {abs(decision.size):g}{price}"
