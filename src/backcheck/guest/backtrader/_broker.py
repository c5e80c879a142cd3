"""Backtrader's own broker, keeping a record of all that moves its cash. Runs in the sandbox."""

import math
import sys
from typing import Any

import backtrader as bt

from backcheck.guest.backtrader._tripwires import watch_use
from backcheck.guest.backtrader.tuned._idling import IdlingBroker
from backcheck.guest.loading import strategy_line
from backcheck.guest.request import MAX_MESSAGE, STRATEGY_FILE, TAMPERED

_KINDS = {
    bt.Order.Market: "market",
    bt.Order.Close: "close",
    bt.Order.Limit: "limit",
    bt.Order.Stop: "stop",
    bt.Order.StopTrail: "stop",
    bt.Order.StopLimit: "stop_limit",
    bt.Order.StopTrailLimit: "stop_limit",
}


class RecordingBroker(IdlingBroker):
    """Its records have the fields of `Report`'s."""

    def __init__(self, feed: Any, *, records_decisions: bool) -> None:
        self.events: list[dict[str, Any]] = []
        self.decisions: list[tuple[Any, ...]] = []
        self.bars_run = 0
        self.rejections = 0
        self.submissions: list[Any] = []
        self.first_rejection: dict[str, Any] | None = None
        self.failed_cancel: dict[str, Any] | None = None
        self.placements: dict[int, tuple[int, bool, int | None]] = {}
        self._feed, self._records_decisions = feed, records_decisions
        self._terms: dict[str, Any] = {}
        super().__init__()

    def next(self) -> None:
        self._record_terms()
        super().next()
        self.bars_run = len(self._feed)

    def set_cash(self, cash: float) -> None:
        super().set_cash(cash)
        self._record("set_cash", bar=self.bars_run, amount=_number(cash))

    setcash = set_cash

    def submit(self, order: Any, check: bool = True) -> Any:
        seen = len(self._feed)
        self.placements[order.ref] = (seen - 1, self.bars_run < seen, strategy_line(sys._getframe()))
        self.submissions.append(order)
        self._record_decision(order, f"{order.ExecTypes[order.exectype]} order".lower())
        return super().submit(order, check=check)

    def cancel(self, order: Any, bracket: bool = False) -> Any:
        was_cancelled = super().cancel(order, bracket=bracket)
        if was_cancelled and not bracket:
            self._record_decision(order, "cancellation of an order")
        if not was_cancelled and not bracket and self.failed_cancel is None and order in self.submitted:
            self.failed_cancel = {"bar": max(len(self._feed) - 1, 0), "line": strategy_line(sys._getframe())}
        return was_cancelled

    def notify(self, order: Any) -> None:
        if order.status == order.Margin:
            self.rejections += 1
            self.first_rejection = self.first_rejection or {
                "size": _number(order.created.size),
                "price": _number(order.created.price),
                "cash": self.cash,
                "line": self._placement(order)[2],
            }
        super().notify(order)

    def _get_value(self, *arguments: Any, **options: Any) -> Any:
        for amount in self._cash_addition:  # Backtrader holds added cash back until this call.
            self._record("add_cash", bar=self.bars_run, amount=_number(amount))
        return super()._get_value(*arguments, **options)

    def _execute(self, order: Any, *arguments: Any, **options: Any) -> Any:
        earlier = len(order.executed.exbits)
        interest = self.d_credit.get(order.data, 0) if self.p.int2pnl else 0
        result = super()._execute(order, *arguments, **options)
        if len(order.executed.exbits) > earlier:
            part, kind = order.executed.exbits[-1], _KINDS.get(order.exectype, "other")
            placed, placed_early, line = self._placement(order)
            self._record(
                "fill",
                bar=max(len(self._feed) - 1, 0),
                size=_number(part.size),
                price=_number(part.price),
                kind=kind,
                placed=placed,
                placed_early=placed_early,
                trigger=_number(order.created.price),
                limit=_number(order.created.price if kind == "limit" else order.created.pricelimit),
                trade_id=repr(order.tradeid)[:MAX_MESSAGE],
                fee=part.comm - (interest if part.closed else 0),
                line=line,
            )
        return result

    def _record(self, event: str, **fields: Any) -> None:
        for name, value in fields.items():
            if isinstance(value, float) and not math.isfinite(value) and name not in ("trigger", "limit"):
                raise ValueError(f"the broker was given a {name} of {value}, which is not a finite number")
        self.events.append({"event": event, **fields})

    def _record_decision(self, order: Any, action: str) -> None:
        if not self._records_decisions:
            return
        frame, line = sys._getframe(), None
        while frame is not None:
            if frame.f_code.co_filename == STRATEGY_FILE:
                line = line or frame.f_lineno
            elif frame.f_code is bt.Strategy._stop.__code__:  # The data has ended, so nothing can fill.
                return
            frame = frame.f_back  # type: ignore[assignment]
        created, seen = order.created, len(self._feed)
        # An order with no price of its own is given the bar's close, which the strategy did not choose.
        is_priced = order.exectype not in (order.Market, order.Close)
        prices = (_number(created.price), _number(created.pricelimit)) if is_priced else (0.0, 0.0)
        self.decisions.append((seen - 1, self.bars_run < seen, action, _number(created.size), *prices, line))

    def _placement(self, order: Any) -> tuple[int, bool, int | None]:
        return self.placements.get(order.ref) or (len(self._feed) - 1, False, strategy_line(sys._getframe()))

    def _record_terms(self) -> None:
        scheme, settings = self.getcommissioninfo(self._feed), self.p
        fee_methods = (type(scheme)._getcommission, type(scheme).getcommission)
        terms = {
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
            "shortcash": bool(settings.shortcash),
            "cheat_on_close": bool(settings.coc),
            "cheat_on_open": bool(settings.coo),
            "slippage_share": settings.slip_perc or 0,
            "slippage_fixed": settings.slip_fixed or 0,
        }
        if terms != self._terms:
            self._terms = terms
            self._record("terms", bar=self.bars_run, **terms)


for _name in ("events", "decisions", "placements", "submissions", "_terms", "_records_decisions"):
    watch_use(RecordingBroker, _name, TAMPERED)


def _number(value: Any) -> float:
    """Backtrader takes a line where it wants a number, and adding to a line gives its current value."""
    return 0.0 if value is None else float(value + 0.0)
