"""Extends Backtrader's broker to record each order, fill and change of settings.

The host, outside the sandbox, does not trust the broker's balance, and recomputes the account from these
records. A decision is an order or a cancellation. A `line` here is a line of the strategy's source code.
"""

import math
import sys
from typing import Any, NamedTuple

import backtrader as bt

from backcheck.guest.backtrader import _watch
from backcheck.guest.backtrader._tripwires import guard_access
from backcheck.guest.loading import strategy_line
from backcheck.guest.request import MAX_MESSAGE, STRATEGY_FILE, TAMPERED

_ORDER_KINDS = {
    bt.Order.Market: "market",
    bt.Order.Close: "close",
    bt.Order.Limit: "limit",
    bt.Order.Stop: "stop",
    bt.Order.StopTrail: "stop",
    bt.Order.StopLimit: "stop_limit",
    bt.Order.StopTrailLimit: "stop_limit",
}


class _Placement(NamedTuple):
    """When and where the strategy placed an order."""

    bar: int
    is_early: bool
    """True if the broker had not yet processed that bar, as under cheat-on-open."""
    line: int | None


class RecordingBroker(bt.brokers.BackBroker):  # type: ignore[misc]
    """A broker that keeps the records for the host's `Report`.

    A `bar` is an index into the first data feed.
    """

    def __init__(self, *, records_decisions: bool, last_bar: int | None) -> None:
        # Fills, changes of cash and changes of settings, in order.
        self.events: list[dict[str, Any]] = []
        # Each decision is (bar, is_early, description, size, price, limit price, source line).
        self.decisions: list[tuple[Any, ...]] = []
        self.bars_run = 0
        # How many orders were rejected for lack of cash.
        self.rejections = 0
        self.submissions: list[Any] = []  # Every order that was submitted.
        self.first_rejection: dict[str, Any] | None = None
        # The first attempt to cancel an order that the broker had not yet accepted. Backtrader ignores such
        # attempts.
        self.failed_cancel: dict[str, Any] | None = None
        self.placements: dict[int, _Placement] = {}  # By the order's `ref`.
        # For each bar on which the strategy read a future bar, the source line that first did so.
        self.reads_ahead: dict[int, int] = {}
        self.last_bar = last_bar  # The run stops after this bar, if one is given.
        self._records_decisions = records_decisions
        # The settings (commission, margin, slippage) as last recorded. Reports call them "terms".
        self._terms: list[dict[str, Any]] = []
        super().__init__()

    def start(self) -> None:
        super().start()
        self._feeds = list(self.cerebro.datas)
        self._feed_numbers = {id(feed): number for number, feed in enumerate(self._feeds)}
        self._first_feed = self._feeds[0]

    def next(self) -> None:
        if _watch.reads_ahead:
            self.collect_reads_ahead()
        if self.bars_run - 1 == self.last_bar:
            self.cerebro.runstop()
        self._record_settings()
        super().next()
        self.bars_run = len(self._first_feed)

    def collect_reads_ahead(self) -> None:
        """Move the reads of future bars that `_watch` has recorded into `self.reads_ahead`."""
        reads = _watch.reads_ahead
        if len(self._feeds) == 1:
            for bar, line in reads.items():
                self.reads_ahead.setdefault(bar, line)
        elif reads:
            # `_watch` numbers bars by whichever feed was read, so use the first feed's current bar instead.
            self.reads_ahead.setdefault(self.bars_run - 1, next(iter(reads.values())))
            if _watch.ANY_BAR in reads:
                self.reads_ahead.setdefault(_watch.ANY_BAR, reads[_watch.ANY_BAR])
        reads.clear()

    def set_cash(self, cash: float) -> None:
        super().set_cash(cash)
        self._record("set_cash", bar=self.bars_run, amount=_number(cash))

    setcash = set_cash

    def submit(self, order: Any, check: bool = True) -> Any:
        bar = len(self._first_feed) - 1
        self.placements[order.ref] = _Placement(bar, self.bars_run <= bar, strategy_line(sys._getframe()))
        self.submissions.append(order)
        self._record_decision(order, f"{order.ExecTypes[order.exectype]} order".lower())
        return super().submit(order, check=check)

    def cancel(self, order: Any, bracket: bool = False) -> Any:
        """Cancel an order. `bracket` is true if Backtrader, and not the strategy, is cancelling it."""
        was_cancelled = super().cancel(order, bracket=bracket)
        if was_cancelled and not bracket:
            self._record_decision(order, "cancellation of an order")
        if not was_cancelled and not bracket and self.failed_cancel is None and order in self.submitted:
            self.failed_cancel = {
                "bar": max(len(self._first_feed) - 1, 0),
                "line": strategy_line(sys._getframe()),
            }
        return was_cancelled

    def notify(self, order: Any) -> None:
        if order.status == order.Margin:
            self.rejections += 1
            self.first_rejection = self.first_rejection or {
                "size": _number(order.created.size),
                "price": _number(order.created.price),
                "cash": self.cash,
                "line": self._placement(order).line,
            }
        super().notify(order)

    def _get_value(self, *arguments: Any, **options: Any) -> Any:
        for amount in self._cash_addition:  # Backtrader adds queued deposits only in this call.
            self._record("add_cash", bar=self.bars_run, amount=_number(amount))
        return super()._get_value(*arguments, **options)

    def _execute(self, order: Any, ago: int | None = None, *arguments: Any, **options: Any) -> Any:
        if ago is None:  # In such a call, Backtrader only tests whether the cash would cover the order.
            return super()._execute(order, ago, *arguments, **options)
        earlier_fills = len(order.executed.exbits)
        interest = self.d_credit.get(order.data, 0) if self.p.int2pnl else 0
        result = super()._execute(order, ago, *arguments, **options)
        if len(order.executed.exbits) > earlier_fills:
            self._record_fill(order, interest)
        return result

    def _record_fill(self, order: Any, interest: float) -> None:
        """Record the order's latest fill, which may be a partial one.

        Backtrader adds the accrued `interest` to the commission of a fill that closes a position, so it is
        subtracted again here.
        """
        fill = order.executed.exbits[-1]
        kind = _ORDER_KINDS.get(order.exectype, "other")
        placement = self._placement(order)
        self._record(
            "fill",
            bar=max(len(self._first_feed) - 1, 0),
            feed=self._feed_numbers.get(id(order.data), 0),
            size=_number(fill.size),
            price=_number(fill.price),
            kind=kind,
            placed=placement.bar,
            placed_early=placement.is_early,
            trigger=_number(order.created.price),
            limit=_number(order.created.price if kind == "limit" else order.created.pricelimit),
            trade_id=repr(order.tradeid)[:MAX_MESSAGE],
            fee=fill.comm - (interest if fill.closed else 0),
            line=placement.line,
        )

    def _record(self, event: str, **fields: Any) -> None:
        for name, value in fields.items():
            if isinstance(value, float) and not math.isfinite(value) and name not in ("trigger", "limit"):
                raise ValueError(f"the broker was given a {name} of {value}, which is not a finite number")
        self.events.append({"event": event, **fields})

    def _record_decision(self, order: Any, action: str) -> None:
        """Record an order or a cancellation, as the fields of the host's `Decision`."""
        if not self._records_decisions:
            return
        frame = sys._getframe()
        line = None
        while frame is not None:
            if frame.f_code.co_filename == STRATEGY_FILE:
                line = line or frame.f_lineno
            elif frame.f_code is bt.Strategy._stop.__code__:  # The data has ended, so nothing can fill.
                return
            frame = frame.f_back  # type: ignore[assignment]
        if len(self._feeds) > 1:
            action = f"{action} for {order.data._name}"
        created = order.created
        bar = len(self._first_feed) - 1
        # If an order has no price, Backtrader fills in the bar's close. Leave that price out, since the
        # strategy did not choose it.
        is_priced = order.exectype not in (order.Market, order.Close)
        prices = (_number(created.price), _number(created.pricelimit)) if is_priced else (0.0, 0.0)
        self.decisions.append((bar, self.bars_run <= bar, action, _number(created.size), *prices, line))

    def _placement(self, order: Any) -> _Placement:
        if order.ref in self.placements:
            return self.placements[order.ref]
        return _Placement(len(self._first_feed) - 1, False, strategy_line(sys._getframe()))

    def _record_settings(self) -> None:
        """Record the broker's settings, if they have changed since they were last recorded."""
        if len(self._feeds) > 1 and len(self.comminfo) > 1:  # Some feed has a commission scheme of its own.
            settings = [self._settings_of(feed, number) for number, feed in enumerate(self._feeds)]
        else:
            settings = [self._settings_of(self._first_feed, None)]
        if settings != self._terms:
            self._terms = settings
            for fields in settings:
                self._record("terms", bar=self.bars_run, **fields)

    def _settings_of(self, feed: Any, feed_number: int | None) -> dict[str, Any]:
        """Return the settings of `feed`. A `feed_number` of None means that all feeds share them."""
        scheme = self.getcommissioninfo(feed)
        params = self.p
        fee_methods = (type(scheme)._getcommission, type(scheme).getcommission)
        return {
            "feed": feed_number,
            "commission": scheme.p.commission,
            "is_percentage": scheme._commtype == scheme.COMM_PERC,
            "has_custom_fees": fee_methods != (bt.CommInfoBase._getcommission, bt.CommInfoBase.getcommission),
            "stocklike": bool(scheme.stocklike),
            "multiplier": scheme.p.mult,
            "leverage": scheme.p.leverage,
            "margin": scheme.p.margin or 0,
            "automargin": scheme.p.automargin or 0,
            "daily_interest": scheme._creditrate,
            "interest_long": bool(scheme.p.interest_long),
            "shortcash": bool(params.shortcash),
            "cheat_on_close": bool(params.coc),
            "cheat_on_open": bool(params.coo),
            "slippage_share": params.slip_perc or 0,
            "slippage_fixed": params.slip_fixed or 0,
        }


# End the run if the strategy itself reads or writes the records.
for _name in ("events", "decisions", "placements", "submissions", "_terms", "_records_decisions"):
    guard_access(RecordingBroker, _name, TAMPERED)


def _number(value: Any) -> float:
    """Return `value` as a float. If it is a Backtrader series, adding 0 gives its current value."""
    return 0.0 if value is None else float(value + 0.0)
