"""This module writes a fund's rules as a Backtrader strategy, which is the task's reference solution.

Most private functions return the text of one method. The methods for a review (a rebalance) come from
`_review_source`. `join_lines` skips arguments that are not strings, so `condition and "line"` is an optional
line.

`rules.mistake` is None in a real task. Otherwise it names a mistake that the code makes on purpose.
Deliberately wrong rules are used to find markets that reveal that mistake.
"""

from textwrap import indent

from backcheck.grammars.portfolio._review_source import as_fraction, join_lines, review_methods
from backcheck.grammars.portfolio._rules import CASH, Brake, Pairs, Places, Regime, Rules, Stop

# Helper functions for the generated code. Each is included only if its key, such as "mean(", appears there.
_HELPERS = {
    "mean(": "def mean(values):\n    return sum(values) / len(values)",
    "returns(": join_lines(
        "def returns(closes):", "    return [now / before - 1 for before, now in zip(closes, closes[1:])]"
    ),
    "covariance(": join_lines(
        "def covariance(xs, ys):",
        "    x_mean, y_mean = mean(xs), mean(ys)",
        "    return sum([(x - x_mean) * (y - y_mean) for x, y in zip(xs, ys)]) / (len(xs) - 1)",
    ),
    "volatility(": "def volatility(values):\n    return covariance(values, values) ** 0.5",
    "in_lots(": "def in_lots(shares):\n    return int(shares / LOT) * LOT",
}


def backtrader_source(rules: Rules) -> str:
    methods = [
        _init_method(rules),
        "def prenext(self):\n    self.next()",
        _next_method(rules),
        _is_scheduled(rules),
        _regime(rules.regime) if rules.regime else None,
        _brake(rules, rules.brake) if rules.brake else None,
        _track_positions(rules) if _tracks_positions(rules) else None,
        _stops(rules, rules.stop) if rules.stop else None,
        *review_methods(rules),
        _trade(rules),
    ]
    text = "class TradingStrategy(bt.Strategy):\n" + indent("\n\n".join(filter(None, methods)), "    ")
    for call, helper in reversed(_HELPERS.items()):  # A helper calls only the helpers listed before it.
        if call in text:
            text = f"{helper}\n\n\n{text}"
    sectors = [f'    "{stock.symbol}": "{stock.sector}",' for stock in rules.stocks]
    constants = join_lines(f"LOT = {rules.lot}", "SECTOR = {", *sectors, "}")
    return f"import backtrader as bt\n\n{constants}\n\n\n{text}\n"


def _tracks_positions(rules: Rules) -> bool:
    """Return whether the strategy must record when each position opened, or its best close since then."""
    is_trailing = rules.stop is not None and rules.stop.anchor == "best_close"
    return is_trailing or (isinstance(rules.book, Places) and rules.book.holding_days > 0)


def _needs_daily_closes(rules: Rules) -> bool:
    return rules.volatility_target is not None or isinstance(rules.book, Pairs)


def _init_method(rules: Rules) -> str:
    return join_lines(
        "def __init__(self):",
        "    self.feed = {name: self.getdatabyname(name) for name in SECTOR}",
        "    self.holding = {name: self.getposition(feed) for name, feed in self.feed.items()}",
        "    self.target = dict.fromkeys(SECTOR, 0)",
        "    self.bars = dict.fromkeys(SECTOR, 0)",
        "    self.price = {}",
        "    self.placed = []",
        rules.calendar.kind == "since_last" and "    self.last_review = None",
        _needs_daily_closes(rules) and "    self.daily_closes = []",
        rules.regime and "    self.risk_off = False",
        rules.regime and rules.regime.timeframe == "weeks" and "    self.weekly_closes = []",
        rules.brake and f"    self.peak, self.brake_ends = {CASH}, None",
        _tracks_positions(rules) and "    self.side, self.opened, self.best = {}, {}, {}",
        rules.stop and "    self.barred_until = {}",
    )


def _next_method(rules: Rules) -> str:
    regime = rules.regime
    waits = rules.mistake == "waits_for_every_listing"
    return join_lines(
        "def next(self):",
        "    self.day, self.trading = len(self.data), set()",
        "    for name, feed in self.feed.items():",
        "        if (bars := len(feed)) > self.bars[name]:",
        "            self.bars[name], self.price[name] = bars, feed.close[0]",
        "            self.trading.add(name)",
        _needs_daily_closes(rules) and "    self.daily_closes.append(dict(self.price))",
        regime
        and regime.timeframe == "weeks"
        and join_lines(
            "    date = self.data.datetime.date",
            "    if self.day > 1 and date(0).isocalendar()[1] != date(-1).isocalendar()[1]:",
            "        self.weekly_closes.append(self.data.close[-1])",
        ),
        f"    if self.day < {rules.first_day}{' or len(self.price) < len(SECTOR)' if waits else ''}:",
        "        return",
        rules.mistake != "leaves_orders_open"
        and join_lines(
            "    for order in self.placed:", "        if order.alive():", "            self.cancel(order)"
        ),
        "    self.nav = self.broker.getvalue()",
        "    self.held = {name: position.size for name, position in self.holding.items()}",
        "    due = self.is_scheduled()",
        regime and ("    due |= self.update_regime()" if regime.calls_review else "    self.update_regime()"),
        rules.brake and "    due |= self.update_brake()",
        _tracks_positions(rules) and "    self.track_positions()",
        rules.stop and "    self.check_stops()",
        "    if due:",
        rules.calendar.kind == "since_last" and "        self.last_review = self.day",
        "        self.set_targets(self.weights())",
        "    self.trade()",
    )


def _is_scheduled(rules: Rules) -> str:
    first, days = rules.first_day, rules.calendar.days
    test = {
        "week": f"self.day == {first} or date(0).isocalendar()[1] != date(-1).isocalendar()[1]",
        "month": f"self.day == {first} or date(0).month != date(-1).month",
        "fixed": f"(self.day - {first}) % {days} == 0",
        "since_last": f"self.last_review is None or self.day - self.last_review >= {days}",
    }[rules.calendar.kind]
    return join_lines(
        "def is_scheduled(self):",
        "date(" in test and "    date = self.data.datetime.date",
        f"    return {test}",
    )


def _regime(regime: Regime) -> str:
    return join_lines(
        "def update_regime(self):",
        f"    closes = self.weekly_closes[-{regime.period}:]"
        if regime.timeframe == "weeks"
        else f"    closes = self.data.close.get(size={regime.period})",
        "    before = self.risk_off",
        f"    if closes[-1] < mean(closes) * {as_fraction(100 - regime.margin)}:",
        "        self.risk_off = True",
        f"    elif closes[-1] > mean(closes) * {as_fraction(100 + regime.margin)}:",
        "        self.risk_off = False",
        "    return self.risk_off != before",
    )


def _brake(rules: Rules, brake: Brake) -> str:
    return join_lines(
        "def update_brake(self):",
        "    self.peak = max(self.peak, self.nav)",
        "    if self.day == self.brake_ends:",
        "        self.brake_ends = None",
        rules.mistake != "peak_never_reset" and "        self.peak = self.nav",
        "        return True",
        f"    if self.brake_ends is None and self.nav < self.peak * {as_fraction(100 - brake.drawdown)}:",
        f"        self.brake_ends = self.day + {brake.days}",
        "        return True",
        "    return False",
    )


def _track_positions(rules: Rules) -> str:
    better = "(max if side > 0 else min)" if rules.has_shorts else "max"
    return join_lines(
        "def track_positions(self):",
        "    for name, size in self.held.items():",
        "        side = (size > 0) - (size < 0)",
        "        if side and side != self.side.get(name):",
        "            self.opened[name], self.best[name] = self.day, self.price[name]",
        "        elif side:",
        f"            self.best[name] = {better}(self.best[name], self.price[name])",
        "        self.side[name] = side",
    )


def _stops(rules: Rules, stop: Stop) -> str:
    period = stop.range_period
    closes_both_legs = isinstance(rules.book, Pairs) and rules.mistake != "stop_spares_other_leg"
    return join_lines(
        "def check_stops(self):",
        "    stopped = []",
        "    for name, size in self.held.items():",
        "        if not (size and self.target[name] and name in self.trading):",
        "            continue",
        f"        anchor = {'self.holding[name].price' if stop.anchor == 'cost' else 'self.best[name]'}",
        "        loss = anchor - self.price[name] if size > 0 else self.price[name] - anchor",
        f"        if loss > 0 and loss > {stop.distance:g} * self.atr(self.feed[name]):"
        if period
        else f"        if loss > {as_fraction(stop.distance)} * anchor:",
        "            stopped.append(name)",
        "    for name in stopped:",
        f"        self.barred_until[name] = self.day + {stop.cooldown}",
        "        self.target.update({other: 0 for other in SECTOR if SECTOR[other] == SECTOR[name]})"
        if closes_both_legs
        else "        self.target[name] = 0",
        period
        and join_lines(
            "\ndef atr(self, feed):",
            f"    highs, lows = feed.high.get(size={period}), feed.low.get(size={period})",
            f"    bars = zip(highs, lows, feed.close.get(ago=-1, size={period}))",
            "    return mean([max(high - low, high - before, before - low) for high, low, before in bars])",
        ),
    )


def _trade(rules: Rules) -> str:
    limit = rules.participation
    mistake = rules.mistake
    fee = 0 if mistake == "funding_ignores_commission" else rules.commission
    largest_first = mistake != "smallest_purchase_first"
    order = "purchases | sales" if mistake == "purchases_before_sales" else "sales | purchases"
    return join_lines(
        "def trade(self):",
        "    sales, purchases = {}, {}",
        "    for name, target in self.target.items():",
        "        size = abs(target - self.held[name])",
        "        if size and name in self.trading:",
        limit
        and join_lines(
            f"            volume = mean(self.feed[name].volume.get(size={limit.period}))",
            f"            size = min(size, in_lots({as_fraction(limit.percent)} * volume))",
        ),
        "            (purchases if target > self.held[name] else sales)[name] = size",
        rules.reserve is not None
        and join_lines(
            f"    money = self.broker.getcash() - {as_fraction(rules.reserve)} * self.nav",
            "    for name, size in sales.items():",
            f"        money += size * self.price[name] * {as_fraction(100 - fee)}",
            "    values = {name: size * self.price[name] for name, size in purchases.items()}",
            f"    for name in sorted(values, key=values.get, reverse={largest_first}):",
            f"        cost = self.price[name] * {as_fraction(100 + fee)}",
            "        purchases[name] = min(purchases[name], in_lots(max(money, 0) / cost))",
            "        money -= purchases[name] * cost",
        ),
        "    self.placed = []",
        f"    for name, size in ({order}).items():",
        "        if size:",
        "            place = self.sell if name in sales else self.buy",
        "            self.placed.append(place(data=self.feed[name], size=size))",
        mistake == "forgets_remainder"
        and "        self.target[name] = self.held[name] + (-size if name in sales else size)",
    )
