"""This module writes the Backtrader source code that carries out a review (a rebalance).

The code becomes part of a task's reference solution. Each private function except `_score` returns the text
of one method of that strategy.

`rules.mistake` is None in a real task. Otherwise it names a mistake that the code makes on purpose.
Deliberately wrong rules are used to find markets that reveal that mistake.
"""

from backcheck.grammars.portfolio._rules import (
    DAYS_IN_A_YEAR,
    HEDGE_RANGE,
    Caps,
    Pairs,
    Places,
    Rules,
    Score,
)


def join_lines(*lines: object) -> str:
    """Join the arguments that are strings, and skip the others.

    This makes optional lines short to write: `rules.stop and "line"` is skipped if there is no stop.
    """
    return "\n".join(line for line in lines if isinstance(line, str))


def as_fraction(percent: float) -> str:
    """Write a percentage as a Python literal, such as 0.05 for 5."""
    return f"{percent / 100:.10g}"


def review_methods(rules: Rules) -> list[str]:
    book = rules.book
    methods = [_is_eligible(rules), _ranking(rules)]
    methods += (
        [_choose(rules, book), _side_weights(rules, book)]
        if isinstance(book, Places)
        else [_pair_weights(rules, book)]
    )
    methods += [_cap(rules, rules.caps)] if rules.caps else []
    return [*methods, _weights(rules), _set_targets(rules)]


def _is_eligible(rules: Rules) -> str:
    universe, liquidity = rules.universe, rules.universe.liquidity
    return join_lines(
        "def is_eligible(self, name):",
        f"    if name not in self.trading or self.bars[name] < {universe.history}:",
        "        return False",
        rules.stop and "    if self.day <= self.barred_until.get(name, 0):\n        return False",
        (liquidity or universe.trend) and "    feed = self.feed[name]",
        liquidity
        and join_lines(
            f"    bars = zip(*(line.get(size={liquidity.period}) for line in (feed.close, feed.volume)))",
            f"    if mean([close * volume for close, volume in bars]) <= {liquidity.millions:g}e6:",
            "        return False",
        ),
        f"    return feed.close[0] > mean(feed.close.get(size={universe.trend}))"
        if universe.trend
        else "    return True",
    )


def _score(score: Score) -> str:
    """Return the code of a sort key that is lowest for the best stock. It uses the series `close`."""
    change = f"(close[{-score.skip}] / close[-{score.period}] - 1)"
    volatility = f"volatility(returns(close.get(size={score.period + 1})))"
    return {
        "momentum": f"-{change}",
        "reversal": change,
        "low_volatility": volatility,
        "risk_adjusted": f"-{change} / {volatility}",
        "trend": f"-close[0] / mean(close.get(size={score.period}))",
    }[score.kind]


def _ranking(rules: Rules) -> str:
    lines = [
        "def ranking(self):",
        "    closes = {name: feed.close for name, feed in self.feed.items() if self.is_eligible(name)}",
    ]
    for score, letter in zip(rules.scores, "ab", strict=False):
        lines += [
            f"    scores = {{name: {_score(score)} for name, close in closes.items()}}",
            f"    {letter} = sorted(scores, key=scores.get)",
        ]
    if len(rules.scores) == 1:
        return join_lines(*lines, "    return a")
    points = f"{rules.scores[0].weight} * a.index(name) + {rules.scores[1].weight} * b.index(name)"
    tie_breaker = "b" if rules.mistake == "tie_to_second_score" else "a"
    return join_lines(
        *lines, f"    return sorted(closes, key=lambda name: ({points}, {tie_breaker}.index(name)))"
    )


def _choose(rules: Rules, book: Places) -> str:
    reasons = [f"name in ranking[:{book.buffer}]"] if book.buffer else []
    reasons += [f"self.day - self.opened[name] < {book.holding_days}"] if book.holding_days else []
    return join_lines(
        "def choose(self, ranking, side, places, frozen, taken):",
        join_lines(
            "    held = [name for name in ranking if self.held[name] * side > 0]",
            f"    kept = [name for name in held if {' or '.join(reasons)}]",
            "    queue = kept + [name for name in ranking if name not in kept]",
        )
        if reasons
        else None,
        "    chosen = []",
        f"    for name in {'queue' if reasons else 'ranking'}:",
        book.per_sector
        and join_lines(
            "        sectors = [SECTOR[other] for other in [*chosen, *frozen]]",
            f"        if sectors.count(SECTOR[name]) >= {book.per_sector}:",
            "            continue",
        ),
        "        if len(chosen) < places and name not in taken:",
        "            chosen.append(name)",
        "    return sorted(chosen, key=ranking.index)",
    )


def _side_weights(rules: Rules, book: Places) -> str:
    mistake = rules.mistake
    part = {
        "equal": "1",
        "inverse_volatility": "1 / volatility(returns("
        f"self.feed[name].close.get(size={book.volatility_period + 1})))",
        "rank": "len(chosen) - chosen.index(name)",
    }[book.weighting]
    budget = as_fraction(rules.budget)
    return join_lines(
        "def side_weights(self, ranking, side, places, taken=()):",
        "    frozen = {",
        "        name: abs(size) * self.price[name] / self.nav",
        "        for name, size in self.held.items()",
        "        if size * side > 0 and name not in self.trading",
        "    }",
        mistake != "frozen_takes_no_place" and "    places -= len(frozen)",
        "    chosen = self.choose(ranking, side, places, frozen, taken)",
        "    if not chosen:",
        "        return {}",
        f"    budget = {budget}"
        if mistake == "frozen_takes_no_budget"
        else f"    budget = max({budget} - sum(frozen.values()), 0)",
        mistake != "spends_empty_places" and "    budget *= len(chosen) / places",
        f"    parts = {{name: {part} for name in chosen}}",
        "    weights = {name: budget * part / sum(parts.values()) for name, part in parts.items()}",
        rules.caps
        and f"    self.cap(weights, {'{}' if mistake == 'frozen_outside_sector_cap' else 'frozen'})",
        "    return {name: side * weight for name, weight in weights.items()}",
    )


def _pair_weights(rules: Rules, pairs: Pairs) -> str:
    frozen_test = "" if rules.mistake == "frozen_takes_no_place" else " or sector in frozen"
    return join_lines(
        "def pair_weights(self, ranking):",
        "    frozen = {SECTOR[name] for name in SECTOR if self.held[name] and name not in self.trading}",
        "    weights = {}",
        "    for sector in sorted(set(SECTOR.values())):",
        "        members = [name for name in ranking if SECTOR[name] == sector]",
        f"        if len(members) < 2{frozen_test}:",
        "            continue",
        "        best, worst = members[0], members[-1]",
        f"        window = self.daily_closes[-{pairs.days + 1}:]",
        "        xs, ys = (returns([closes[name] for closes in window]) for name in (worst, best))",
        "        beta = covariance(xs, ys) / covariance(xs, xs)",
        f"        weights[best] = {as_fraction(rules.budget)} / {len(rules.sectors)}",
        f"        weights[worst] = -min(max(beta, {HEDGE_RANGE[0]}), {HEDGE_RANGE[1]}) * weights[best]",
        "    return weights",
    )


def _cap(rules: Rules, caps: Caps) -> str:
    return join_lines(
        "def cap(self, weights, frozen):",
        "    uncut = list(weights)",
        "    while True:",
        "        before = dict(weights)",
        caps.stock
        and join_lines(
            "        for name in weights:",
            f"            weights[name] = min(weights[name], {as_fraction(caps.stock)})",
        ),
        caps.sector
        and join_lines(
            "        for sector in {SECTOR[name] for name in weights}:",
            "            members = [name for name in weights if SECTOR[name] == sector]",
            "            taken = sum(weight for name, weight in frozen.items() if SECTOR[name] == sector)",
            f"            room = max({as_fraction(caps.sector)} - taken, 0)",
            "            total = sum(weights[name] for name in members)",
            "            if total > room + 1e-12:",
            "                weights.update({name: weights[name] * room / total for name in members})",
        ),
        "        excess = sum(before[name] - weights[name] for name in weights)",
        "        uncut = [name for name in uncut if weights[name] == before[name]]",
        "        return"
        if rules.mistake == "excess_stays_in_cash"
        else join_lines(
            "        if not (excess and uncut):",
            "            return",
            "        total = sum(weights[name] for name in uncut)",
            "        weights.update({name: weights[name] * (1 + excess / total) for name in uncut})",
        ),
        rules.mistake == "caps_applied_once" and "        return",
    )


def _weights(rules: Rules) -> str:
    book, target = rules.book, rules.volatility_target
    if isinstance(book, Pairs):
        lines = ["    weights = self.pair_weights(self.ranking())"]
    else:
        lines = ["    ranking = self.ranking()", f"    weights = self.side_weights(ranking, 1, {book.longs})"]
        if book.shorts:
            lines.append(f"    weights |= self.side_weights(ranking[::-1], -1, {book.shorts}, taken=weights)")
    if not rules.factor_count:
        return join_lines("def weights(self):", *lines, "    return weights")

    def apply_factor(factor: str) -> str:
        return (
            f"        factor *= {factor}"
            if rules.scaling == "product"
            else f"        factor = min(factor, {factor})"
        )

    lines.append("    factor = 1")
    if rules.regime:
        lines += ["    if self.risk_off:", apply_factor(as_fraction(rules.regime.exposure))]
    if rules.brake:
        lines += ["    if self.brake_ends is not None:", apply_factor(as_fraction(rules.brake.exposure))]
    if target:
        annualiser = f"{DAYS_IN_A_YEAR}"
        if rules.mistake == "population_deviation":
            annualiser = f"({DAYS_IN_A_YEAR} * {target.days - 1} / {target.days})"
        lines += [
            "    if any(weights.values()):",
            f"        window = self.daily_closes[-{target.days + 1}:]",
            "        earned = [",
            "            sum([weight * (now[name] / before[name] - 1) for name, weight in weights.items()])",
            "            for before, now in zip(window, window[1:])",
            "        ]",
            apply_factor(
                f"min(1, {as_fraction(target.percent)} / (volatility(earned) * {annualiser} ** 0.5))"
            ),
        ]
    return join_lines(
        "def weights(self):", *lines, "    return {name: weight * factor for name, weight in weights.items()}"
    )


def _set_targets(rules: Rules) -> str:
    shares = "weight * self.nav / self.price[name]"
    nonzero = "" if rules.mistake == "turnover_counts_exits" else " if target"
    return join_lines(
        "def set_targets(self, weights):",
        "    for name, held in self.held.items():",
        "        self.target[name] = 0 if name in self.trading else held",
        "    for name, weight in weights.items():",
        f"        self.target[name] = round({shares} / LOT) * LOT"
        if rules.mistake == "rounds_to_nearest"
        else f"        self.target[name] = in_lots({shares})",
        rules.band
        and join_lines(
            "        drift = abs(weight - self.held[name] * self.price[name] / self.nav)",
            f"        if self.held[name] * self.target[name] > 0 and drift <= {as_fraction(rules.band)}:",
            "            self.target[name] = self.held[name]",
        ),
        rules.turnover
        and join_lines(
            f"    gaps = {{name: target - self.held[name] for name, target in self.target.items(){nonzero}}}",
            "    total = sum(abs(gap) * self.price[name] for name, gap in gaps.items() if gap)",
            f"    limit = {as_fraction(rules.turnover)} * self.nav",
            "    if total > limit:",
            "        for name, gap in gaps.items():",
            "            self.target[name] = self.held[name] + in_lots(gap * limit / total)",
        ),
    )
