"""This experiment corrects each impossible price and runs the strategy again.

An impossible price is an evident error in the price file. If the result changes materially after the
correction, it depended on that error. If the file has no such price, the strategy is not run again.

There are two rounds: first single bad prices, and then jumps in the price level, such as unadjusted splits. A
panel holds the bars of all assets on one timeline, and a step is an index into that timeline.
"""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from backcheck.audit._faults import Fault, Remedy
from backcheck.audit._observation import Observation
from backcheck.audit.experiments._lab import Experiment, Lab
from backcheck.market import (
    Asset,
    BadPrice,
    Floats,
    Indices,
    Panel,
    correct_jumps,
    correct_prices,
)

# The correct price is only an estimate, so a nearby signal may flip and change the result a little. A change
# of up to this many standard deviations of a bar's return counts as noise.
_MAX_NOISE_IN_DEVIATIONS = 5
# A larger change matters if it exceeds a tenth of the total log return, or five percentage points.
_MATERIAL_FRACTION, _MATERIAL_RETURN = 0.1, 0.05
_ROUNDING_TOLERANCE = 1e-9
# A floor on a bar's growth factor, so that a ruined account still has a logarithm.
_MIN_GROWTH = 1e-12


class _BadPriceAtStep(NamedTuple):
    """A bad price, and the step at which its bar closes."""

    step: int
    symbol: str
    price: BadPrice


def _run(lab: Lab) -> None:
    assert lab.scoring is not None
    stretch = lab.scoring.stretch
    steps = lab.scoring.steps[max(stretch.start - 1, 0) : stretch.end]
    if stretch.end == len(lab.scoring.steps):  # A script's curve ends early if a bad price makes it infinite.
        steps = np.append(steps, np.arange(steps[-1] + 1, lab.subject.step_count))
    panel, bad_prices = _correct(lab.panel, are_jumps=False)
    bad_prices = [price for price in bad_prices if price.step <= steps[-1]]
    # Later experiments can use the corrected panel, unless it has bars that were resampled from daily ones
    # (`source`). Only the daily bars were corrected.
    if bad_prices and not any(asset.source for asset in panel.assets):
        lab.corrected_panel = panel
    if bad_prices and _check_correction(lab, panel, bad_prices, steps, are_jumps=False):
        return
    panel, jumps = _correct(panel, are_jumps=True)
    if jumps := [jump for jump in jumps if steps[0] < jump.step <= steps[-1]]:
        _check_correction(lab, panel, jumps, steps, are_jumps=True)


def without_impossible_prices(panel: Panel) -> Panel:
    """Return the panel with an estimate in place of each impossible price."""
    return _correct(panel, are_jumps=False)[0]


@lru_cache(maxsize=2)  # Each result of a script, and each fix that is tried, needs the same two rounds.
def _correct(panel: Panel, *, are_jumps: bool) -> tuple[Panel, list[_BadPriceAtStep]]:
    """Return the panel with corrected bars, and the bad prices, oldest first."""
    assets, suspects = [], []
    for number, asset in enumerate(panel.assets):
        daily = asset.source or asset  # Weekly bars for a script are made from daily ones.
        correction = correct_jumps(daily.bars, with_splits=True) if are_jumps else correct_prices(daily.bars)
        for price in correction.bad_prices:
            bar = int(np.argmax(daily.times == price.date.to_datetime64()))
            step = panel.steps(number)[asset.bar_of_source[bar] if asset.source else bar]
            suspects.append(_BadPriceAtStep(int(step), asset.bars.symbol, price))
        if correction.bad_prices:
            factors = None if daily.dividend_factors is None else Asset.of(correction.bars).dividend_factors
            daily = replace(daily, bars=correction.bars, dividend_factors=factors)
        assets.append(replace(asset, source=daily) if asset.source else daily)
    return replace(panel, assets=tuple(assets)) if suspects else panel, sorted(suspects)


def _check_correction(
    lab: Lab, panel: Panel, suspects: list[_BadPriceAtStep], steps: Indices, *, are_jumps: bool
) -> bool:
    """Run the strategy on the corrected panel. Record a fault and return True if the result changes."""
    if (rerun := lab.observe(panel)) is None:
        lab.doubt = f"{_describe(suspects[0])} The strategy fails once that price is corrected."
        return False
    original, corrected = _log_returns(lab.subject.observed, steps), _log_returns(rerun, steps)
    changes = original - corrected
    if are_jumps:
        # Correcting a jump rescales every earlier price, which may change other trades. So only the false
        # return at the jump itself counts. A script may date that return one bar early or late.
        jump_indices = np.searchsorted(steps, [suspect.step for suspect in suspects])
        is_near = np.isin(np.arange(len(steps)), [jump_indices - 1, jump_indices, jump_indices + 1])
        changes = np.where(is_near & (np.abs(original) > np.abs(corrected)), changes, 0)
    threshold = _material_threshold(corrected)
    if np.abs(np.cumsum(changes)).max() <= threshold or not _is_repeatable(lab, steps, threshold):
        return False
    step_after_largest_change = steps[min(int(np.abs(changes).argmax()) + 1, len(steps) - 1)]
    suspect = max(
        (suspect for suspect in suspects if suspect.step <= step_after_largest_change), default=suspects[0]
    )
    evidence = f"{_describe(suspect)} On corrected prices {_describe_results(original, corrected)}."
    if len(suspects) > 1:
        evidence += f" In all, {len(suspects):,} bars were corrected."
    remedy = Remedy("corrected_prices", rerun, panel=panel)
    lab.record_fault(
        Fault(kind="prices", evidence=evidence, bar=lab.subject.label(suspect.step), remedy=remedy)
    )
    return True


def _log_returns(observation: Observation, steps: Indices) -> Floats:
    growth = np.nan_to_num(1 + observation.at(steps), nan=_MIN_GROWTH)
    return np.asarray(np.log(np.clip(growth, _MIN_GROWTH, 1 / _MIN_GROWTH)))


def _material_threshold(corrected: Floats) -> float:
    """Return how far, in log return, two equity curves must diverge for the difference to matter."""
    noise = _MAX_NOISE_IN_DEVIATIONS * float(corrected.std())
    return max(
        noise, min(_MATERIAL_FRACTION * abs(float(corrected.sum())), _MATERIAL_RETURN), _ROUNDING_TOLERANCE
    )


def _is_repeatable(lab: Lab, steps: Indices, threshold: float) -> bool:
    """Return whether a second run on the real prices matches the first, which rules out randomness."""
    second = lab.observe(lab.panel)
    if second is None:
        return False
    changes = _log_returns(lab.subject.observed, steps) - _log_returns(second, steps)
    return bool(np.abs(np.cumsum(changes)).max() < threshold / 2)


def _describe(suspect: _BadPriceAtStep) -> str:
    return f"{suspect.symbol}: {suspect.price}."


def _describe_results(original: Floats, corrected: Floats) -> str:
    """Return the clause that says how the return and the drawdown of the two runs differ."""
    returns = [f"{np.expm1(run.sum()):,.1%}" for run in (corrected, original)]
    curves = [np.cumsum(run) for run in (corrected, original)]
    drawdowns = [f"{-np.expm1((curve - np.maximum.accumulate(curve)).min()):.1%}" for curve in curves]
    metrics = {"return": returns, "drawdown": drawdowns}
    clauses = [f"the {name} is {new} and not {old}" for name, (new, old) in metrics.items() if new != old]
    return ", and ".join(clauses) or "its equity curve takes another path"


EXPERIMENT = Experiment("impossible prices", lambda lab: lab.scoring is not None, _run)
