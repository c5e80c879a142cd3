"""Decides which of a script's series are its results, and which result is the headline.

A result is a strategy's equity curve that the script reports. A benchmark is no result, unless the script has
nothing else. Nor is a trial of a search, a part of a result, or the same curve in another unit. A figure is a
number that the script printed.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from backcheck.audit.results._behaviour import is_marked, why_no_account
from backcheck.audit.results._holdings import held_assets, is_excess_of, traded_assets
from backcheck.audit.results._labels import LabelledFigure
from backcheck.audit.results._likeness import ends_before, is_drawdown_of_any, is_net_of, is_same_result, span
from backcheck.audit.results._matching import Evidence, Match
from backcheck.audit.results._reruns import Curve, Reruns
from backcheck.audit.results._shortlist import Shortlist, has_same_total
from backcheck.guest.script.survey import Target

MAX_RESULTS = 20
"""The most results of one script that are audited."""

# These bound what one run sends back. A value takes about 21 bytes, and a report may have 64 MB.
_MAX_FETCHED_SERIES, _MAX_FETCHED_VALUES = 60, 2_500_000
_MAX_UNREPORTED = 12
_MIN_VALUES = 3  # A pair of numbers gives almost any figure by chance.
# How long a benchmark may be in cash, as fractions of its period. It may wait for an indicator's warm-up.
_MAX_IDLE_START, _MAX_IDLE_END, _START_MARGIN = 1 / 3, 0.1, 0.02


@dataclass
class Selection:
    """A script's results, and what became of its other series."""

    results: list[Curve] = field(default_factory=list)
    """The headline comes first."""
    benchmarks: list[Match] = field(default_factory=list)
    holds_only: bool = False
    """True if the results merely hold their assets, because the script has no other."""
    earlier: list[Match] = field(default_factory=list)
    """The backtests that end before a result begins, and so are taken for its training period."""
    beyond_limit: list[Match] = field(default_factory=list)
    rejected: list[tuple[Match, str]] = field(default_factory=list)
    """The series that do not behave as an account, each with the reason."""
    lost: list[Match] = field(default_factory=list)
    """The series that a second run on the same prices did not give again."""


def select_named(shortlist: Shortlist, start_reruns: Callable[[Sequence[Target]], Reruns]) -> Selection:
    """Return the one series that --equity names. The user's word is taken for what it is."""
    for match in shortlist.matches[:1]:
        target = shortlist.target(match)
        curve = start_reruns([target]).curve(match, target)
        return Selection([curve], holds_only=match.summary.only_holds) if curve else Selection(lost=[match])
    return Selection()


def select(shortlist: Shortlist, start_reruns: Callable[[Sequence[Target]], Reruns]) -> Selection:
    """Check the shortlisted series by running the script again, and return those that are results."""
    return _Selector(shortlist, start_reruns).select()


class _Selector:
    def __init__(self, shortlist: Shortlist, start_reruns: Callable[[Sequence[Target]], Reruns]) -> None:
        self._shortlist = shortlist
        self._start_reruns = start_reruns
        self._selection = Selection()
        self._holdings: dict[Curve, tuple[int, ...]] = {}

    def select(self) -> Selection:
        shortlist, selection = self._shortlist, self._selection
        held = [match for match in shortlist.reported if match.summary.only_holds]
        results = self._strategies([match for match in shortlist.reported if match not in held])
        if not results and not self._states_a_portfolio():
            results = self._unreported_strategies()
        if not results:
            self._strategies(
                [match for match in held if match.evidence == Evidence.STATED or self._is_backtest(match)]
            )
            results = self._holdings_as_results()
            selection.holds_only = bool(results) and len(self._holdings.get(results[0], ())) == 1
        chosen = {curve.match for curve in results}
        selection.benchmarks = [
            match for match in (*held, *(curve.match for curve in self._holdings)) if match not in chosen
        ]
        results = _with_headline_first(self._without_earlier_periods(results))
        selection.results = results[:MAX_RESULTS]
        selection.beyond_limit += [curve.match for curve in results[MAX_RESULTS:]]
        return selection

    def _strategies(self, matches: list[Match]) -> list[Curve]:
        """Return the distinct accounts among some series, apart from those that only hold their assets."""
        claimed: set[LabelledFigure] = set()
        accounts: list[Curve] = []
        curves = self._fetch(matches)
        for curve in curves:
            if is_drawdown_of_any(curve, curves):
                continue
            match = curve.match
            is_shown = any(reference.is_shown for reference in match.series.references)
            is_claimed = bool(match.figures) and claimed.issuperset(match.figures) and not is_shown
            if is_claimed or any(_repeats(curve, account) for account in (*accounts, *self._holdings)):
                continue
            if match.evidence == Evidence.LISTED and accounts and _is_bookkeeping(curve):
                continue
            if any(_is_detail_of(curve, account) for account in accounts):
                continue
            holdings = None if _is_timed(curve, curves) else held_assets(curve)
            # A benchmark needs no further runs, unless it turns out to be all that the script has.
            if holdings is None and (reason := why_no_account(curve)):
                self._selection.rejected.append((match, reason))
                continue
            claimed |= _one_of_each_value(match.figures, claimed)
            if holdings is None:
                accounts.append(curve)
            else:
                self._holdings[curve] = holdings
        fragments = list(filter(_is_fragment, accounts)) if not all(map(_is_fragment, accounts)) else []
        self._selection.rejected += [(curve.match, "is too short, or has no dates") for curve in fragments]
        return _distinct([curve for curve in accounts if curve not in fragments])

    def _fetch(self, matches: list[Match]) -> list[Curve]:
        sizes = np.cumsum([match.summary.length for match in matches])
        count = min(max(int(np.searchsorted(sizes, _MAX_FETCHED_VALUES)), 1), _MAX_FETCHED_SERIES)
        self._selection.beyond_limit += [
            match for match in matches[count:] if match.evidence >= Evidence.PLOTTED
        ]
        targets = {match: self._shortlist.target(match) for match in matches[:count]}
        reruns = self._start_reruns(list(dict.fromkeys(targets.values())))
        curves = {match: reruns.curve(match, target) for match, target in targets.items()}
        self._selection.lost += [match for match, curve in curves.items() if curve is None]
        return [curve for curve in curves.values() if curve]

    def _is_backtest(self, match: Match) -> bool:
        """Return whether a framework gave a curve, or the script compounded it, as it does not a price."""
        return match.is_framework or any(
            reference.kind == "product"
            for twin in self._shortlist.matches
            if has_same_total(match, twin)
            for reference in twin.series.references
        )

    def _states_a_portfolio(self) -> bool:
        """Return whether the script prints or plots a basket as its own, and prints no unexplained total."""
        return not self._shortlist.unexplained() and any(
            len(assets) > 1
            and (
                not curve.match.printed.is_benchmark
                if curve.match.printed
                else curve.match.evidence == Evidence.PLOTTED
            )
            for curve, assets in self._holdings.items()
        )

    def _unreported_strategies(self) -> list[Curve]:
        """Return the strategies with the best evidence, among the series that the script does not show."""
        known = [*(match for match, _ in self._selection.rejected), *self._shortlist.reported]
        matches = [
            match
            for match in self._shortlist.unreported
            if not any(match.series is seen.series or has_same_total(match, seen) for seen in known)
        ]
        curves = [match for match in matches if match.evidence > Evidence.RETURNS]
        # Many features look like returns, so those are a last resort.
        returns = [
            match
            for match in matches
            if match.evidence == Evidence.RETURNS and (match.series.is_trade_list or _is_often_idle(match))
        ]
        strategies = self._strategies(curves[:_MAX_UNREPORTED]) or [
            curve for curve in self._strategies(returns[:_MAX_UNREPORTED]) if not _is_one_sided(curve)
        ]
        best = max((curve.match.evidence for curve in strategies), default=None)
        return [curve for curve in strategies if curve.match.evidence == best]

    def _holdings_as_results(self) -> list[Curve]:
        """Return the holdings that are not the benchmarks of others, for a script that has no strategy."""
        accounts = []
        for curve in self._holdings:
            is_reported = curve.match.evidence >= Evidence.PLOTTED
            is_total = curve.match.printed and (
                curve.match.printed.role == "return" or curve.match.printed.figure.is_percent
            )
            if is_reported and (is_total or not why_no_account(curve)):
                accounts.append(curve)
        # A portfolio's curve may be shown only through figures that were not recognised.
        accounts = _distinct(accounts) or _distinct(
            [
                curve
                for curve, assets in self._holdings.items()
                if len(assets) > 1 and curve.match.summary.unit and curve.match.summary.is_running_total
                if not why_no_account(curve)
            ]
        )
        unlabelled = [
            curve for curve in accounts if not (curve.match.printed and curve.match.printed.is_benchmark)
        ]
        accounts = unlabelled or accounts
        # One asset beside a basket is its benchmark, unless that asset is the best of many in hindsight.
        best_total = max((curve.match.summary.total for curve in accounts), default=0)
        if any(len(self._holdings[curve]) > 1 for curve in accounts):
            accounts = [
                curve
                for curve in accounts
                if len(self._holdings[curve]) > 1
                or (curve.match.summary.total == best_total and len(curve.reruns.panel.symbols) > 2)
            ]
        return accounts

    def _without_earlier_periods(self, results: list[Curve]) -> list[Curve]:
        """Drop the backtests on a training period, which end before another on the same assets begins."""
        earlier = [
            curve
            for curve in results
            if any(
                ends_before(curve, later) and traded_assets(curve) == traded_assets(later)
                for later in results
            )
        ]
        is_year_by_year = any(ends_before(first, second) for first in earlier for second in earlier)
        if is_year_by_year:
            return results
        self._selection.earlier = [curve.match for curve in earlier]
        return [curve for curve in results if curve not in earlier]


def _is_detail_of(curve: Curve, account: Curve) -> bool:
    """Return whether a series comes from a report on an account, such as its cash or its monthly returns."""
    own, total = curve.match.printed, account.match.printed
    if own is None or total is None or curve.match.is_framework or account.observed is None:
        return False
    if total.role not in ("return", "value") or total.is_in_dated_row:
        return False
    is_cell_of_table = (
        own.role == "unknown" and curve.observed is None and curve.match.summary.form != "level"
    )
    return is_cell_of_table or (own.is_in_dated_row and account.match.is_framework)


def _is_fragment(curve: Curve) -> bool:
    """Return whether a series has hardly any values, or is undated and gives only a cell of a table."""
    match = curve.match
    is_cell = bool(match.printed and any(match.printed.figure.captions[2:3]))
    is_undated_sum = curve.observed is None and match.summary.form == "summed"
    # A loop's variable has a value on every bar, though it may hold only the latest of two trades' prices.
    is_variable = match.reference.kind == "history" and match.summary.form != "level"
    value_count = match.summary.active_bars if is_variable else match.summary.length
    return value_count < _MIN_VALUES or (is_undated_sum and is_cell)


def _repeats(curve: Curve, account: Curve) -> bool:
    """Return whether a curve adds nothing to an account that is reported at least as plainly."""
    if has_same_total(curve.match, account.match):
        return True
    if (
        span(curve) <= span(account)
        and curve.match.evidence < Evidence.STATED
        and is_same_result(curve, account)
    ):
        return True
    # The returns before costs or above the risk-free rate are a step on the way, unless they are shown.
    is_by_product = curve.match.evidence <= Evidence.LISTED and curve.match.evidence < account.match.evidence
    return is_by_product and (is_net_of(curve, account) or is_net_of(account, curve))


def _distinct(accounts: list[Curve]) -> list[Curve]:
    """Keep one curve of each result: the one that is reported most plainly, and then the longest."""

    def preference(curve: Curve) -> tuple[int, bool, int]:
        printed = curve.match.printed
        is_out_of_sample = bool(printed and printed.is_out_of_sample)
        # Curves whose spans differ by a few bars tie, and then keep their order.
        return curve.match.evidence, is_out_of_sample, round(10 * span(curve) / longest)

    longest = max([1, *map(span, accounts)])
    kept: list[Curve] = []
    for curve in sorted(accounts, key=preference, reverse=True):
        if not any(is_same_result(curve, better) for better in kept):
            kept.append(curve)
    # A sum of the winning trades, of costs or of dividends is a part of a result.
    whole = [curve for curve in kept if not (curve.match.summary.form == "summed" and _is_one_sided(curve))]
    excesses = [
        curve
        for curve in kept
        if curve.match.summary.form != "level"
        and curve.match.evidence < Evidence.STATED
        and any(is_excess_of(curve, account) for account in kept if account is not curve)
    ]
    return [curve for curve in accounts if curve in (whole or kept) and curve not in excesses]


def _with_headline_first(results: list[Curve]) -> list[Curve]:
    """Put first the likeliest headline, or its net twin, and then the rest in the order of printing."""
    if not results:
        return []
    headline = next((curve for curve in results if curve.observed), results[0])
    if not (headline.match.printed and headline.match.printed.is_net):
        twins = [curve for curve in results if is_net_of(curve, headline)]
        headline = min(twins, key=lambda curve: curve.match.summary.total, default=headline)
    rest = [curve for curve in results if curve is not headline]
    rest.sort(key=lambda curve: curve.match.printed.order if curve.match.printed else np.inf)
    return [headline, *rest]


def _one_of_each_value(
    figures: Sequence[LabelledFigure], claimed: set[LabelledFigure]
) -> set[LabelledFigure]:
    """Return the figures that a curve claims. Of a value that a statement prints twice, it takes one."""
    counts: Counter[object] = Counter()
    own = set()
    for labelled in figures:
        key = (labelled.figure.location, labelled.figure.value)
        if labelled not in claimed and not counts[key]:
            counts[key] += 1
            own.add(labelled)
    return own


def _is_timed(curve: Curve, rivals: list[Curve]) -> bool:
    """Return whether a curve is in cash for so long that even a single holding is a trade.

    A benchmark is not sold early, and waits at most until another curve begins.
    """
    first, last = _active_range(curve)
    if curve.observed is None or not curve.observed.returns.any():
        return False
    start, end = curve.observed.steps[0], curve.observed.steps[-1]
    if end - last > _MAX_IDLE_END * (end - start):
        return True
    margin = _START_MARGIN * (end - start)
    begins_with_rival = any(
        _active_range(rival)[0] >= first - margin and not has_same_total(rival.match, curve.match)
        for rival in rivals
    )
    return bool(first - start > _MAX_IDLE_START * (end - start) and not begins_with_rival)


def _active_range(curve: Curve) -> tuple[int, int]:
    """Return the first and the last step on which a curve moves."""
    steps = curve.observed.steps[curve.observed.returns != 0] if curve.observed else np.empty(0)
    return (int(steps[0]), int(steps[-1])) if len(steps) else (0, 0)


def _is_bookkeeping(curve: Curve) -> bool:
    """Return whether a column of a file or a table, beside a result, is its trades, its peak or the like."""
    if curve.match.printed and curve.match.printed.role == "sharpe":
        return False
    has_every_bar = curve.observed and np.median(np.diff(curve.observed.steps)) == 1
    # A variable of a loop has a value on every bar, even if it holds only the latest trade's profit.
    is_stale = curve.match.reference.kind == "history" and not is_marked(curve)
    return not has_every_bar or is_stale or _is_one_sided(curve)


def _is_one_sided(curve: Curve) -> bool:
    changes = np.diff(curve.result.values)
    return bool((changes >= 0).all() or (changes <= 0).all())


def _is_often_idle(match: Match) -> bool:
    return match.summary.active_bars < 0.95 * match.summary.length
