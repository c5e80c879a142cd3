"""End some assets' bars early, and check that the strategy still trades them up to that day.

A strategy that keeps only the assets whose bars last to the end has chosen them with hindsight. An earlier
return that changes does not prove this, because a script may honestly split its data by length. The proof is
that the ended assets' prices, which mattered before, no longer affect any return.

A panel holds the bars of all assets on one timeline, and a step is an index into that timeline. The filter is
the expression that drops the assets.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from backcheck.audit._faults import Fault, Remedy
from backcheck.audit._observation import Observation
from backcheck.audit._subject import Subject
from backcheck.audit._work import OverBudgetError
from backcheck.audit.blame import propose_unfiltered
from backcheck.audit.experiments._altering import with_future
from backcheck.audit.experiments._comparison import differing_returns
from backcheck.audit.experiments._lab import Experiment, Lab
from backcheck.audit.experiments._no_edge import LazyFactors
from backcheck.market import Floats, Panel

# The bars end this far through the period in which the strategy trades. That fails even a lax test of
# coverage, and leaves enough returns to compare.
_END_FRACTION, _MAX_END_FRACTION = 0.35, 0.85
# An ended asset keeps this many bars if it can. A script may honestly skip an asset that is too short for its
# indicators, and those seldom need more than a year of days, or three years of months.
_MIN_BARS_KEPT, _MIN_LONG_BARS_KEPT = 300, 40
# Bars that stop fewer steps than this before the result does are a holiday, and no delisting.
_MAX_HOLIDAY_STEPS = 5
# Among this many assets, one run that ends half of them is sure to end some that the strategy holds.
_MANY_ASSETS = 8
# A copy without the filter that trades for less than this fraction of the period has lost rows to `dropna()`.
_MIN_SPAN_KEPT = 0.97
# These limits bound the runs that place and restate a fault.
_MAX_EDITS, _MAX_CUTS = 8, 8
_MAX_SYMBOLS_NAMED = 3


class _Ending(NamedTuple):
    """Assets that have no bars after `step`."""

    assets: Sequence[int]
    step: int

    def applied_to(self, panel: Panel) -> Panel:
        return panel.ended(dict.fromkeys(self.assets, self.step))


def _run(lab: Lab) -> None:
    real, ran_count = lab.subject.observed, 0
    endings = _plan_endings(lab)
    for ending in endings:
        ended = lab.observe(lab.share(ending, partial(ending.applied_to, lab.panel)))
        if ended is None:
            continue
        ran_count += 1
        if _agree(real, ended, ending.step - _MAX_HOLIDAY_STEPS):
            if len(ending.assets) >= _MANY_ASSETS // 2 and ending.step == endings[-1].step:
                break
        elif _are_dropped(lab, ending, ended):
            _record_fault(lab, ending, ended)
            return
    if ran_count:
        lab.passed.append("No asset was dropped from the start when its bars were ended early.")
    elif endings:
        lab.not_testable.append("survivorship, since the strategy fails when an asset's bars end early")
    elif _delisted(lab):
        lab.not_testable.append("survivorship, since too few of its assets have bars to the end")


def _plan_endings(lab: Lab) -> list[_Ending]:
    """Split the traded assets that last to the end into two groups, each to be ended in one run."""
    panel, observed = lab.panel, lab.subject.observed
    first, last = int(observed.steps[0]), int(observed.steps[-1])
    first_active = int(observed.steps[observed.returns != 0][0])
    has_long_bars = all(asset.bars.timeframe.unit in ("weeks", "months") for asset in panel.assets)
    min_bars = _MIN_LONG_BARS_KEPT if has_long_bars else _MIN_BARS_KEPT
    step = max(first_active + int(_END_FRACTION * (last - first_active)), first + min_bars)
    step = min(step, first_active + int(_MAX_END_FRACTION * (last - first_active)))
    delisted = _delisted(lab)
    survivors = [asset for asset in lab.traded_assets if asset not in delisted]
    if len({panel.assets[asset].bars.symbol for asset in survivors}) < 2:
        return []  # Ending a lone survivor would leave nothing to trade.
    by_symbol: dict[str, list[int]] = {}
    for asset in survivors:
        if panel.steps(asset)[0] <= max(first_active, step - min_bars):
            by_symbol.setdefault(panel.assets[asset].bars.symbol, []).append(asset)
    symbols = list(by_symbol)
    # The first or the last symbol is often the index that gives the others their calendar.
    inner = set(symbols[1:-1:2] or symbols[1:])
    groups = [
        tuple(asset for symbol in symbols if (symbol in inner) == is_inner for asset in by_symbol[symbol])
        for is_inner in (True, False)
    ]
    # A filter may be lax enough to pass the first group, and still drop an asset that really ends sooner.
    real_ends = [end for end in delisted.values() if end > first_active + 2 * _MAX_HOLIDAY_STEPS]
    endings = _Ending(groups[0], step), _Ending(groups[1], min([step, *real_ends]))
    return [ending for ending in endings if ending.assets]


def _delisted(lab: Lab) -> dict[int, int]:
    """Return the last step of each asset whose real bars end within the result's period."""
    first, last = lab.subject.observed.steps[[0, -1]]
    last_steps = {asset: int(lab.panel.steps(asset)[-1]) for asset in range(len(lab.panel.assets))}
    return {asset: step for asset, step in last_steps.items() if first < step < last - _MAX_HOLIDAY_STEPS}


def _agree(first: Observation, second: Observation, last_step: int) -> bool:
    return not len(differing_returns(first, second, last_step)[0])


def _are_dropped(lab: Lab, ending: _Ending, ended: Observation) -> bool:
    """Return whether the assets affect the returns up to their end only if their bars go on after it."""
    if not ended.returns[ended.steps > ending.step].any():  # The whole table was cut short.
        return False
    shuffled = _with_other_prices(lab, ending.assets)
    ended_shuffled = lab.observe(ending.applied_to(shuffled))
    if ended_shuffled is None or not _agree(ended, ended_shuffled, len(lab.panel)):
        return False
    whole_shuffled = lab.observe(shuffled)
    return whole_shuffled is not None and not _agree(lab.subject.observed, whole_shuffled, ending.step)


def _with_other_prices(lab: Lab, assets: Sequence[int]) -> Panel:
    """Return the panel with another history for each of `assets`."""
    panel, chosen = lab.panel, set(assets)
    factors = with_future(panel, 0, 0, lab.seed).factors
    assert factors is not None

    def choose_factors(asset: int) -> Floats:
        return factors[asset] if asset in chosen else np.ones_like(panel.assets[asset].values)

    return panel.altered(LazyFactors(panel, choose_factors))


def _record_fault(lab: Lab, ending: _Ending, ended: Observation) -> None:
    panel, delisted = lab.panel, _delisted(lab)
    day = panel.label(ending.step)
    evidence = (
        f"It keeps only the assets that survive. When the bars of {_name(panel, ending.assets)} end on "
        f"{day}, it leaves out their earlier bars too, although nobody could have known of that end. "
    )
    if delisted:
        evidence += f"In these prices, the bars of {_name(panel, list(delisted))} end early."
    else:
        evidence += "No asset in these prices ends early, so what the dropped ones would cost is not known."
    fault = Fault(kind="hindsight", evidence=evidence, bar=day, cause="survivorship")
    remedy = None if delisted else Remedy("full_universe", lab.subject.observed, is_estimate=True)
    with suppress(OverBudgetError):  # The fault is proven, even if it cannot be placed or restated.
        fault, unfiltered = _find_filter(lab, fault, ending, ended)
        remedy = remedy or _without_filter(lab, unfiltered) or _point_in_time(lab, sorted(delisted.values()))
    lab.record_fault(fault.model_copy(update={"remedy": remedy}))


def _find_filter(lab: Lab, fault: Fault, ending: _Ending, ended: Observation) -> tuple[Fault, Subject | None]:
    """Return the fault at its line, and a copy of the script that keeps the ended assets, if one is found."""
    assert lab.subject.sources is not None
    panel, shuffled = map(ending.applied_to, (lab.panel, _with_other_prices(lab, ending.assets)))
    proposals = list(islice(propose_unfiltered(lab.subject.sources), _MAX_EDITS))
    for location, edit in proposals:
        copy = lab.subject.with_edit(edit)
        kept = _observe(lab, copy, panel)
        if kept is None or _agree(ended, kept, ending.step):
            continue
        kept_shuffled = _observe(lab, copy, shuffled)
        if kept_shuffled and not _agree(kept, kept_shuffled, ending.step):
            return fault.at(location, is_confirmed=True), copy
    # No single edit helps where a second filter stands behind the first.
    return fault.at(proposals[0][0] if proposals else None), None


def _without_filter(lab: Lab, unfiltered: Subject | None) -> Remedy | None:
    """Return the result of the copy without the filter, unless the added assets cut that result short."""
    observed = unfiltered and _observe(lab, unfiltered, lab.panel)
    if not observed or _active_span(observed) < _MIN_SPAN_KEPT * _active_span(lab.subject.observed):
        return None
    return Remedy("full_universe", observed)


def _point_in_time(lab: Lab, last_steps: list[int]) -> Remedy | None:
    """Return the result when each period's returns come from a run on the bars up to that period's end.

    The periods end where assets do. A filter passes an asset whose bars last as long as all the others'.
    """
    ends = np.unique(np.quantile(last_steps, np.linspace(0, 1, _MAX_CUTS), method="nearest"))
    steps = np.arange(-1, len(lab.panel))
    own_returns = lab.subject.observed.at(steps)
    returns = own_returns.copy()
    for end in ends[::-1]:
        if (observed := lab.observe(lab.panel.cut(int(end)))) is None:
            return None
        returns[steps <= end] = observed.at(steps)[steps <= end]
    if np.allclose(returns, own_returns) or not returns[steps <= ends[-1]].any():
        return None
    return Remedy("full_universe", Observation(steps[1:], returns[1:]), is_estimate=True)


def _observe(lab: Lab, subject: Subject, panel: Panel) -> Observation | None:
    lab.work.spend()
    return subject.observe([panel])[0]


def _active_span(observed: Observation) -> int:
    """Return the number of steps from the first return that is not 0 to the last."""
    active_steps = observed.steps[observed.returns != 0]
    return int(np.ptp(active_steps)) if len(active_steps) else 0


def _name(panel: Panel, assets: Sequence[int]) -> str:
    symbols = list(dict.fromkeys(panel.assets[asset].bars.symbol for asset in assets))
    rest = len(symbols) - _MAX_SYMBOLS_NAMED
    return ", ".join(symbols[:_MAX_SYMBOLS_NAMED]) + (f" and {rest} more" if rest > 0 else "")


def _applies_to(lab: Lab) -> bool:
    subject = lab.subject
    is_sound = all(fault.remedy for fault in lab.faults)  # A fault in the code would disturb the comparison.
    has_universe = bool(subject.sources) and len(lab.panel.symbols) > 1
    return has_universe and is_sound and bool(subject.observed.returns.any())


EXPERIMENT = Experiment("survivorship", _applies_to, _run, usual_runs=2)
