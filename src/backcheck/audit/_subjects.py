"""Wraps a strategy function or a Backtrader class as a `Subject`, which the audit's experiments can rerun.

Backcheck supplies the bars for both. A trial is one rerun on altered bars, and a cut is a trial with the
later bars removed. A feed is the bars of one asset, a panel holds all the feeds, and a step is an index into
the bars. A fault is a defect that an experiment finds, such as look-ahead.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from backcheck.audit._dividends import add_dividends, total_return_bars
from backcheck.audit._faults import Fault
from backcheck.audit._observation import Observation
from backcheck.audit._subject import RunPair, Subject, Trial
from backcheck.audit._track import TrackRecord, backtest_track, signal_track
from backcheck.audit._work import Work
from backcheck.audit.blame import Sources, locate_leak, static_hints
from backcheck.engine import Backtest, Decision, Engine, Execution, Feeds, Order, as_feeds
from backcheck.guest.location import MAIN_FILE, Location
from backcheck.market import Asset, Bars, Floats, Panel

MAX_POSITION = 1e6
"""A larger position cannot be meant as a fraction of the account, and would overflow the metrics."""

# Several runs of a function are batched in one process. These are the limits of a batch.
_MAX_BATCH_RUNS = 6
_MAX_BATCH_BARS = 20_000
_MAX_BATCH_SECONDS = 0.5


class _DefinedSubject(Subject):
    """The base of both subjects. Backcheck sees the strategy's decisions, and computes the returns itself.

    `dividends` is Adj Close divided by Close on each bar of the only feed, or None to leave out dividends.
    """

    keeps_own_books = False
    shows_decisions = True

    def __init__(
        self, engine: Engine, code: str, feeds: Sequence[Bars], seconds: float, dividends: Floats | None
    ) -> None:
        self._engine, self._main_feed, self._dividends = engine, feeds[0], dividends
        self.code, self.seconds, self.jobs = code, seconds, engine.jobs
        self.panel = Panel(tuple(Asset(bars, dividend_factors=dividends) for bars in feeds))
        # A cut could leave a second feed with too few bars, and Backtrader's indicators would then fail.
        self.can_be_cut = len(feeds) == 1

    @property
    def step_count(self) -> int:
        return len(self._main_feed)

    def label(self, step: int) -> str:
        return self._main_feed.label(step)

    def _feeds_and_lengths(self, trials: Sequence[Trial]) -> tuple[list[list[Bars]], list[int]]:
        """Return the feeds for each trial, and the number of bars that each trial runs on.

        If no trial alters prices, only one list of feeds is returned, and all the trials share it.
        """
        is_altered = any(trial.alter for trial in trials)
        panels = [trial.applied_to(self.panel) for trial in trials] if is_altered else [self.panel]
        lengths = [trial.length or self.step_count for trial in trials]
        return [[asset.bars for asset in panel.assets] for panel in panels], lengths


class FunctionSubject(_DefinedSubject):
    """A function `strategy(df)`. Its run on the real bars returned `signal`, and took `seconds`."""

    default_cut_count = 800
    call_seconds: float | None = None
    """A time limit for each call in `decide`. None uses the engine's limit."""

    def __init__(
        self,
        engine: Engine,
        code: str,
        bars: Bars,
        signal: Floats,
        seconds: float,
        *,
        commission: float = 0,
        dividends: Floats | None = None,
    ) -> None:
        super().__init__(engine, code, [bars], seconds, dividends)
        self._signal, self._commission = signal, commission
        max_runs_by_time = _MAX_BATCH_SECONDS / max(seconds, 1e-3)
        max_runs = min(_MAX_BATCH_RUNS, _MAX_BATCH_BARS / len(bars), max_runs_by_time)
        self.batch_size_hint = max(int(max_runs), 1)

    @cached_property
    def track(self) -> TrackRecord:
        return self._track(self._signal, self._main_feed)

    @cached_property
    def observed(self) -> Observation:  # type: ignore[override]
        return _returns_observation(self.track)

    @cached_property
    def decided(self) -> Observation:
        return _positions_observation(self._signal)

    def observe(self, panels: Sequence[Panel], seed: int = 0) -> list[Observation | None]:
        markets = [panel.bars() for panel in panels]
        calls = self._engine.call(self.code, markets)
        return [
            None if call.signal is None else _returns_observation(self._track(call.signal, bars))
            for call, bars in zip(calls, markets, strict=True)
        ]

    def decide(self, trials: Sequence[Trial], seed: int = 0) -> list[Observation | None]:
        feeds, lengths = self._feeds_and_lengths(trials)
        markets = [bars for [bars] in feeds]
        calls = self._engine.call(self.code, markets, lengths, seed=seed, seconds=self.call_seconds)
        return [None if call.signal is None else _positions_observation(call.signal) for call in calls]

    def locate(self, fault: Fault, runs: RunPair, work: Work) -> Fault:
        notes = (
            self._engine.call(self.code, bars, [len(bars)], noted_bars=(runs.step or 0) + 1)[0].notes
            for bars in (panel.bars() for panel in runs.panels)
        )
        hinted_locations = (Location(MAIN_FILE, hint.line) for hint in static_hints(self.code))
        return fault.at(locate_leak(Sources.of_function(self.code), *notes) or next(hinted_locations, None))

    def _track(self, signal: Floats, bars: Bars) -> TrackRecord:
        positions = np.clip(signal, -MAX_POSITION, MAX_POSITION)
        return signal_track(positions, total_return_bars(bars, self._dividends), self._commission)


class ClassSubject(_DefinedSubject):
    """A Backtrader strategy. `run` is its backtest on the real bars, with orders recorded (`watch=True`)."""

    backtest: Backtest

    def __init__(
        self,
        engine: Engine,
        code: str,
        feeds: Feeds,
        run: Backtest,
        *,
        cash: float,
        commission: float,
        dividends: Floats | None = None,
    ) -> None:
        super().__init__(engine, code, as_feeds(feeds), run.seconds, dividends)
        self.backtest, self._cash, self._commission = run, cash, commission
        self.is_unpatched = run.engine == "stock"

    @cached_property
    def track(self) -> TrackRecord:
        return self._track(self.backtest, self._main_feed)

    @cached_property
    def observed(self) -> Observation:  # type: ignore[override]
        prices = self._main_feed.frame[["open", "high", "low"]].to_numpy()
        fills = [
            Execution(
                fill.bar,
                "",
                _basic_order_kind(fill.kind),
                fill.size,
                fill.price,
                fill.line,
                fill.placed,
                *prices[fill.bar],
            )
            for fill in self.backtest.fills
        ]
        orders = [order for order in self.decided.orders if order.kind != "cancellation"]
        return Observation(np.arange(self.step_count), self.track.returns, orders, fills, has_broker=True)

    @cached_property
    def decided(self) -> Observation:
        return _orders_observation(self.backtest.reported.decisions)

    def observe(self, panels: Sequence[Panel], seed: int = 0) -> list[Observation | None]:
        observations: list[Observation | None] = []
        for bars in (panel.bars() for panel in panels):
            run = self._engine.run(
                self.code, bars, cash=self._cash, commission=self._commission, unpatched=self.is_unpatched
            )
            observations.append(None if run.error else _returns_observation(self._track(run, bars)))
        return observations

    def decide(self, trials: Sequence[Trial], seed: int = 0) -> list[Observation | None]:
        markets, lengths = self._feeds_and_lengths(trials)
        reruns = self._engine.decisions(
            self.code,
            markets,
            lengths if self.can_be_cut else None,
            cash=self._cash,
            commission=self._commission,
            seed=seed,
            unpatched=self.is_unpatched,
            last_bar=None if self.can_be_cut else trials[-1].last,
        )
        return [None if decisions is None else _orders_observation(decisions) for decisions in reruns]

    def locate(self, fault: Fault, runs: RunPair, work: Work) -> Fault:
        """Return the fault with the source line that most likely causes it.

        The first choice is the line that last read a future bar before the runs differed. The second is a
        line whose code looks like look-ahead. Failing both, the fault stays on the line that placed the
        order.
        """
        lookahead_line_by_step = self.backtest.reported.reads_ahead
        lines = [
            lookahead_line_by_step[step]
            for step in sorted(lookahead_line_by_step, reverse=True)
            if step <= (runs.step or 0)
        ]
        if lines:
            return fault.at(Location(MAIN_FILE, lines[0]), is_confirmed=True)
        lines = [hint.line for hint in static_hints(self.code) if not hint.pattern.startswith("cheat")]
        return fault.at(Location(MAIN_FILE, lines[0])) if lines else fault

    def _track(self, run: Backtest, bars: Bars) -> TrackRecord:
        track = backtest_track(run, bars, cash=self._cash, commission=self._commission)
        return add_dividends(track, run, bars, self._dividends)


def _returns_observation(track: TrackRecord) -> Observation:
    return Observation(np.arange(len(track.returns)), track.returns)


def _positions_observation(signal: Floats) -> Observation:
    return Observation(np.arange(len(signal)), positions=signal)


def _orders_observation(decisions: Sequence[Decision]) -> Observation:
    """Convert decisions to orders. `decision.action` starts with the order type, and may end "for SYMBOL"."""
    orders = [
        Order(
            decision.bar,
            decision.action.partition(" for ")[2],
            "cancellation"
            if decision.action.startswith("cancel")
            else _basic_order_kind(decision.action.split(" ")[0]),
            decision.size,
            decision.price,
            decision.line,
            limit=decision.limit,
            is_early=decision.is_early,
        )
        for decision in decisions
    ]
    return Observation(orders=orders)


def _basic_order_kind(name: str) -> Literal["market", "limit", "stop"]:
    """Reduce a Backtrader order type, such as "stoptraillimit", to one of three basic kinds."""
    if name.startswith("stop"):
        return "stop"
    return "limit" if name == "limit" else "market"
