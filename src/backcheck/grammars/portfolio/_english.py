"""This module writes a rule book in English, stating every convention that can change a fill.

A rule book is the set of rules by which a fund ranks, weights and trades stocks. A review is a rebalance.
Most private functions return the paragraph or numbered step for the rule of the same name. The text is the
prompt of published tasks, so it must not change.
"""

from backcheck.grammars.portfolio._rules import (
    DAYS_IN_A_YEAR,
    HEDGE_RANGE,
    INDEX,
    Brake,
    Caps,
    Pairs,
    Places,
    Regime,
    Rules,
    Score,
    Stop,
)

# A rule book with a longer description is drawn again, to keep prompts short.
MAX_WORDS = 900


def describe(rules: Rules) -> str:
    book = rules.book
    daily_steps = {
        "Unfilled orders": "Cancel any order that has not filled." if rules.has_gaps else None,
        "Regime": _regime(rules.regime) if rules.regime else None,
        "Brake": _brake(rules.brake) if rules.brake else None,
        "Stops": _stop(rules, rules.stop) if rules.stop else None,
        "Review": _calendar(rules),
    }
    review_steps = {
        "Eligibility": _eligibility(rules),
        "Ranking": _ranking(rules.scores),
        "Selection": _selection(rules, book) if isinstance(book, Places) else None,
        "Weights": _weights(rules, book) if isinstance(book, Places) else _pairs(rules, book),
        "Caps": _caps(rules, rules.caps) if rules.caps else None,
        "Exposure": _exposure(rules),
        "Targets": _targets(rules),
        "Turnover": _turnover(rules.turnover) if rules.turnover else None,
    }
    numbered = [f"{number}. {text}" for number, text in enumerate(_with_titles(daily_steps), 1)]
    lettered = [
        f"   {letter}. {text}" for letter, text in zip("abcdefgh", _with_titles(review_steps), strict=False)
    ]
    opening = f"At each close from day {rules.first_day} on, and never before, take these steps in order."
    procedure = [*numbered, *lettered, f"{len(numbered) + 1}. Orders. {_orders(rules)}"]
    return "\n\n".join([_stocks(rules), _definitions(rules), opening, "\n".join(procedure)])


def _with_titles(sections: dict[str, str | None]) -> list[str]:
    return [f"{title}. {text}" for title, text in sections.items() if text]


def _sentences(*parts: str | None) -> str:
    """Join the parts with spaces, leaving out those that are None."""
    return " ".join(filter(None, parts))


def _english_list(parts: list[str], word: str = "and") -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} {word} {parts[-1]}"


def _stocks(rules: Rules) -> str:
    symbols = [stock.symbol for stock in rules.stocks]
    if len(rules.sectors) == 1:
        names = _english_list(symbols)
    else:
        groups = [
            f"{sector} ({', '.join(symbols[stock] for stock in members)})"
            for sector, members in rules.sectors.items()
        ]
        names = f"stocks in {len(groups)} sectors: {_english_list(groups)}"
    return _sentences(
        f"The fund trades {names}{'' if rules.has_shorts else ', long only'}.",
        f"Commission is {rules.commission:g}%.",
        f"A lot is {rules.lot} shares." if rules.lot > 1 else None,
        "Stocks may list late, be halted or be delisted. A position in a stock with no bar today is frozen."
        if rules.has_gaps
        else "Every stock has a bar on every day.",
    )


def _definitions(rules: Rules) -> str:
    uses_volatility = (
        rules.volatility_target
        or any(score.kind in ("low_volatility", "risk_adjusted") for score in rules.scores)
        or (isinstance(rules.book, Places) and rules.book.weighting == "inverse_volatility")
    )
    reversal = " or reverses it" if rules.has_shorts else ""
    uses_days = rules.volatility_target or isinstance(rules.book, Pairs)
    return _sentences(
        f"Days are {INDEX}'s bars, counted from 1.",
        "A stock's bars are its own, and skip the days that it missed." if rules.has_gaps else None,
        "Windows include today. NAV is cash plus all positions at their latest closes, and a weight is a "
        "share of NAV.",
        "Returns are simple, from close to close." if uses_volatility or uses_days else None,
        "Over a window of days, a missed day repeats the previous close."
        if uses_days and rules.has_gaps
        else None,
        "Volatility is the sample standard deviation of returns." if uses_volatility else None,
        f"A position opens with the fill that takes it from zero{reversal}."
        if rules.stop or (isinstance(rules.book, Places) and rules.book.holding_days)
        else None,
        "Each stock has a target in shares, at first zero, which stands until a rule changes it.",
    )


def _regime(regime: Regime) -> str:
    if regime.timeframe == "weeks":
        compared = (
            f"Compare {INDEX}'s latest weekly close with the mean of its last {regime.period}. Weekly closes "
            "are the last closes of the calendar weeks before the current one."
        )
    else:
        compared = f"Compare {INDEX}'s close with the mean of its last {regime.period} closes."
    beyond = f"more than {regime.margin:g}% " if regime.margin else ""
    return (
        f"{compared} The regime, at first risk-on, turns risk-off when that close is {beyond}below the mean, "
        f"and risk-on again when it is {beyond}above."
    )


def _brake(brake: Brake) -> str:
    return (
        f"If the brake is off and NAV is more than {brake.drawdown:g}% below its peak, the highest closing "
        f"NAV so far, the brake comes on. It goes off {brake.days} days later, and the peak then restarts "
        "from that day's NAV."
    )


def _stop(rules: Rules, stop: Stop) -> str:
    distance = f"{stop.distance:g}{' ATRs' if stop.range_period else '%'}"
    if stop.anchor == "cost":
        anchor = "its average cost"
        if_short = "above"
        note = "Average cost excludes commission, and is unchanged by reducing a position."
    else:
        anchor = "its highest close since it opened, that day's included"
        if_short = "above its lowest"
        note = None
    is_pair = isinstance(rules.book, Pairs)
    return _sentences(
        "Check each position whose target is not zero"
        + (" and which is not frozen." if rules.has_gaps else "."),
        f"It is stopped if it closes more than {distance} below {anchor}"
        + (f" (if short, {if_short})." if rules.has_shorts else "."),
        note,
        f"ATR is the plain mean of the true ranges of the last {stop.range_period} bars."
        if stop.range_period
        else None,
        f"A stopped stock is barred today and for the next {stop.cooldown} days, and",
        "once all are checked, every target in its sector becomes zero."
        if is_pair
        else "its target becomes zero.",
    )


def _calendar(rules: Rules) -> str:
    calendar = rules.calendar
    schedule = {
        "week": "on the first day of each calendar week",
        "month": "on the first day of each calendar month",
        "fixed": f"every {calendar.days} days counted from it",
        "since_last": f"whenever {calendar.days} days have passed since the last review of any kind",
    }[calendar.kind]
    events = ["the regime turns"] if rules.regime and rules.regime.calls_review else []
    events += ["the brake comes on or goes off"] if rules.brake else []
    occasions = [f"on day {rules.first_day}", schedule]
    occasions += [f"on any day on which {_english_list(events, 'or')}"] if events else []
    return f"Take the lettered steps only {_english_list(occasions)}."


def _eligibility(rules: Rules) -> str:
    universe = rules.universe
    requirements = ["has a bar today"] if rules.has_gaps else []
    requirements.append(f"has at least {universe.history} bars")
    requirements += ["is not barred"] if rules.stop else []
    if liquidity := universe.liquidity:
        requirements.append(
            f"has a mean of close times volume above {liquidity.millions:g} million over its last "
            f"{liquidity.period} bars"
        )
    if universe.trend:
        requirements.append(f"closes above the mean of its last {universe.trend} closes")
    return f"A stock is eligible if it {_english_list(requirements)}."


def _score(score: Score) -> str:
    change = f"the return from the close {score.period} bars ago to today's close"
    skipped = f"the return from the close {score.period} bars ago to the close {score.skip} bars ago"
    volatility = f"the volatility of the last {score.period} one-bar returns"
    return {
        "momentum": f"{skipped if score.skip else change}, highest first",
        "reversal": f"{change}, lowest first",
        "low_volatility": f"{volatility}, lowest first",
        "risk_adjusted": f"{change}, divided by {volatility}, highest first",
        "trend": f"the close divided by the mean of the last {score.period} closes, highest first",
    }[score.kind]


def _ranking(scores: tuple[Score, ...]) -> str:
    if len(scores) == 1:
        return f"Rank the eligible stocks from 1 by {_score(scores[0])}."
    first, second = (
        f"{score.weight}{name}" if score.weight > 1 else name
        for score, name in zip(scores, "AB", strict=True)
    )
    return (
        f"Among eligible stocks, A is the rank by {_score(scores[0])}; B is the rank by {_score(scores[1])}. "
        f"The final rank, from 1, is by {first} + {second}, lowest first, with ties going to the lower A."
    )


def _selection(rules: Rules, book: Places) -> str:
    long = " long" if book.shorts else ""
    reasons = [f"rank {book.buffer} or better"] if book.buffer else []
    if book.holding_days:
        reasons.append(f"opened fewer than {book.holding_days} days ago")
    return _sentences(
        f"There are {book.longs}{long} places" if book.longs > 1 else f"There is one{long} place",
        f"and each frozen{long} position occupies one." if rules.has_gaps else "to fill.",
        f"Fill the free places from the eligible stocks in order of rank, but starting with those now "
        f"held{long} that {_english_list(reasons, 'or')}."
        if reasons
        else "Fill the free places with the best-ranked stocks.",
        f"Pass over any stock whose sector already occupies {book.per_sector}{long} places."
        if book.per_sector
        else None,
        f"Then fill {book.shorts} short place{'s' if book.shorts > 1 else ''} by the mirror image of these "
        "rules, counting ranks from the worst eligible stock and passing over those just chosen long."
        if book.shorts
        else None,
    )


def _weights(rules: Rules, book: Places) -> str:
    frozen = (
        "the absolute weights of its frozen positions" if book.shorts else "the frozen positions' weights"
    )
    proportions = {
        "equal": "equally",
        "inverse_volatility": "in inverse proportion to the volatility of each one's last "
        f"{book.volatility_period} one-bar returns",
        "rank": "in the proportions n, n-1, ..., 1, in order of rank"
        + (" (for shorts, worst first)" if book.shorts else ""),
    }[book.weighting]
    return _sentences(
        f"{'Each side takes' if book.shorts else 'Take'} {rules.budget:g}% of NAV"
        + (f" less {frozen} (at least zero)." if rules.has_gaps else "."),
        "Multiply that by the fraction of the free places that were filled, and share it"
        if rules.has_gaps or rules.universe.trend
        else "Share it",
        f"among the {'n ' if book.weighting == 'rank' else ''}chosen stocks {proportions}.",
        "Short weights are negative." if book.shorts else None,
    )


def _pairs(rules: Rules, pairs: Pairs) -> str:
    return (
        "Each sector with at least two eligible stocks and no frozen position has two chosen. Its "
        f"best-ranked stock gets a weight of {rules.budget:g}% divided by {len(rules.sectors)}. Its "
        "worst-ranked gets minus that weight times the hedge ratio: the covariance of the two stocks' "
        f"returns over the last {pairs.days} days, divided by the variance of the worst-ranked one's (both "
        f"sample figures), kept between {HEDGE_RANGE[0]} and {HEDGE_RANGE[1]}."
    )


def _caps(rules: Rules, caps: Caps) -> str:
    cuts = [f"cut each chosen stock above {caps.stock:g}% to {caps.stock:g}%"] if caps.stock else []
    if caps.sector:
        cuts.append(
            f"where a sector's chosen and frozen stocks together exceed {caps.sector:g}%, cut its chosen "
            "stocks pro rata to meet that"
        )
    return (
        f"{'On each side separately, in absolute weights, repeat' if rules.has_shorts else 'Repeat'} until "
        f"nothing is cut: {'; then '.join(cuts)}; then pass all that was cut, pro rata, to the chosen stocks "
        "not yet cut in this review. If there are none, it is not invested."
    )


def _exposure(rules: Rules) -> str | None:
    factors = [f"{rules.regime.exposure / 100:g} if the regime is risk-off"] if rules.regime else []
    factors += [f"{rules.brake.exposure / 100:g} if the brake is on"] if rules.brake else []
    note = None
    if target := rules.volatility_target:
        factors.append(f"{target.percent:g}% divided by the forecast risk, if that ratio is below 1")
        note = (
            f"Forecast risk is √{DAYS_IN_A_YEAR} times the volatility of the returns that "
            f"the chosen stocks' weights, as they stand before this step, would have earned on each of the "
            f"last {target.days} days."
        )
    if not factors:
        return None
    combination = (
        "each factor that applies" if rules.scaling == "product" else "the lowest factor that applies"
    )
    multiplier = factors[0] if len(factors) == 1 else f"{combination}: {'; '.join(factors)}"
    return _sentences(f"Multiply the chosen stocks' weights by {multiplier}.", note)


def _rounding_unit(rules: Rules) -> str:
    return "whole lots" if rules.lot > 1 else "whole shares"


def _targets(rules: Rules) -> str:
    same_side = "long or both short" if rules.has_shorts else "above zero"
    return _sentences(
        f"A chosen stock's target is its weight times NAV divided by its close, rounded towards zero to "
        f"{_rounding_unit(rules)}.",
        "A stock with no bar today gets its present position as its target." if rules.has_gaps else None,
        "All other targets become zero.",
        f"But if a position and its new target are both {same_side}, and its present weight is within "
        f"{rules.band:g} percentage points of the new unrounded weight, the target is the present position."
        if rules.band
        else None,
    )


def _turnover(percent: float) -> str:
    return (
        "For the stocks whose target is not zero, sum the absolute gaps between target and position, valued "
        f"at the close. If that exceeds {percent:g}% of NAV, shrink those gaps pro rata to meet it, round "
        "each towards zero as above, and move the targets accordingly."
    )


def _orders(rules: Rules) -> str:
    limit = rules.participation
    return _sentences(
        f"Every day, for each stock{' with a bar today' if rules.has_gaps else ''}, order the difference "
        "between its target and its position, at market.",
        f"Limit each order to {limit.percent:g}% of the stock's mean volume over its last {limit.period} "
        f"bars, rounded down to {_rounding_unit(rules)}."
        if limit
        else None,
        "Submit all sales before any purchase.",
        f"Purchases may spend the cash, plus the proceeds of today's sale orders, less {rules.reserve:g}% of "
        "NAV, with every order valued at today's close after commission. Take them by order value, largest "
        f"first, and cut each to the {_rounding_unit(rules)} that the remaining money pays for."
        if rules.reserve is not None
        else None,
    )
