"""Choose the single bars that experiments alter: those on which the strategy acts.

A probe is one bar to alter. Its step is an index into the timeline of all assets. Its occasion says what the
strategy does on that bar, such as "entry". A row is an index into the strategy's returns. The `Lab` holds the
strategy (`lab.subject`) and the prices (`lab.panel`).
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from backcheck.audit.experiments._lab import Lab, holds_position
from backcheck.audit.experiments._no_edge import log_moves
from backcheck.market import Floats, Indices

# A script's holdings are estimated by regressing its returns on the assets' returns, in a rolling window.
# That is slow beyond these sizes.
_MAX_ASSETS_FITTED, _MAX_RETURNS_FITTED = 15, 3000
# With several assets, the window has this many more returns than there are assets.
_SPARE_RETURNS = 3
# A return's surprise is the regression's error in predicting it, divided by the previous error. A surprise
# above `_MIN_SURPRISE` means that the position changed. `_ERROR_FLOOR` times the mean absolute return is
# added to the divisor.
_MIN_SURPRISE, _ERROR_FLOOR = 3, 0.02
# `choose_probes` takes only the largest surprises: one for every 60 returns, but at least 5.
_RETURNS_PER_SURPRISE, _MIN_SURPRISE_COUNT = 60, 5
# Each exchange gets its own probes, up to this many exchanges.
_MAX_EXCHANGES = 3
MIN_PROBE_SPACING = 260
"""Probes can share a run if they are this many steps apart. Few indicators look back over a year of days."""
# Each probe is the best spaced of this many random steps of its occasion.
_DRAWS_PER_PROBE = 6


@dataclass(frozen=True)
class Probe:
    """One step, and the assets whose bar is to be altered there."""

    step: int
    assets: frozenset[int]
    occasion: str
    """What the strategy does on that step, such as "entry"."""


def probe_while_holding(lab: Lab) -> Probe:
    """Return a probe in the middle of a position, which shows whether returns are dated before their bars."""
    observed = lab.subject.observed
    sizes = np.abs(observed.returns[:-1])
    # Prefer two large returns in a row, then one alone, and avoid the warm-up in the first fifth.
    scores = np.minimum(sizes, np.roll(sizes, 1)) + 1e-3 * sizes
    scores[: len(scores) // 5] *= 1e-6
    step = int(observed.steps[int(scores.argmax()) + 1])
    return Probe(step, frozenset(range(len(lab.panel.assets))), "holding")


def choose_probes(lab: Lab, lead: int, count: int) -> list[Probe]:
    """Return `count` probes for each exchange, taking each kind of occasion in turn.

    `lead` is how many rows early the strategy dates its returns. It is 1 if tomorrow's return is stored in
    today's row.
    """
    steps, rng = lab.subject.observed.steps, np.random.default_rng(lab.seed)
    count *= min(len(lab.panel.clock_groups), _MAX_EXCHANGES)
    shuffled = {
        occasion: rng.permutation(candidates[(candidates > steps[0]) & (candidates < steps[-1])])
        for occasion, candidates in _occasions(lab, lead).items()
    }
    chosen: dict[int, str] = {}
    for occasion, candidates in list(shuffled.items()) * count:
        unused = [step for step in candidates[: count + _DRAWS_PER_PROBE].tolist() if step not in chosen]
        if unused and len(chosen) < count:
            chosen[min(unused[:_DRAWS_PER_PROBE], key=partial(_count_neighbours, chosen))] = occasion
    return _with_assets(chosen, lab, rng)


def probes_after_decisions(lab: Lab, count: int) -> list[Probe]:
    """Return probes of the bar that follows an order, or that follows a new position's first return."""
    observed = lab.subject.observed
    if observed.orders:
        steps = np.unique([order.bar + 1 for order in observed.orders])
    else:
        moves = np.roll(lab.moves[:, lab.traded_assets], -lab.lead, axis=0)
        # A bar on which prices stand still shows no position, and would look like an exit.
        moving_rows = np.flatnonzero(holds_position(np.abs(moves).max(axis=1)))
        returns = observed.returns[moving_rows]
        entries_and_exits = np.flatnonzero(np.diff(holds_position(returns))) + 1
        changes = np.union1d(entries_and_exits, _changes_of_position(returns, moves[moving_rows]))
        rows = moving_rows[changes] + lab.lead + 1
        steps = observed.steps[rows[rows < len(observed.steps)]]
    steps = steps[(steps > observed.steps[0]) & (steps < observed.steps[-1])]
    unused = np.random.default_rng(lab.seed).permutation(steps)[: count + _DRAWS_PER_PROBE].tolist()
    chosen: list[int] = []
    while unused and len(chosen) < count:
        chosen.append(min(unused[:_DRAWS_PER_PROBE], key=partial(_count_neighbours, chosen)))
        unused.remove(chosen[-1])
    return [Probe(step, frozenset(range(len(lab.panel.assets))), "after a decision") for step in chosen]


def _count_neighbours(chosen: Iterable[int], step: int) -> int:
    """Return how many of the chosen steps are too near to share a run with `step`."""
    return sum(abs(step - chosen_step) < MIN_PROBE_SPACING for chosen_step in chosen)


def probes_at_the_open(lab: Lab, count: int) -> list[Probe]:
    """Return probes of bars at whose open the strategy trades, by an order placed on that same bar."""
    rng = np.random.default_rng(lab.seed)
    steps = rng.permutation(_steps_traded_at_the_open(lab))[:count].tolist()
    return _with_assets(dict.fromkeys(steps, "order"), lab, rng)


def _occasions(lab: Lab, lead: int) -> dict[str, Indices]:
    """Return the steps of each kind of occasion."""
    observed = lab.subject.observed
    steps, is_held = observed.steps, holds_position(observed.returns)

    def steps_covered_by(rows: Indices) -> Indices:
        return steps[np.minimum(rows + lead, len(steps) - 1)]

    order_steps = np.unique([order.bar for order in observed.orders]).astype(np.intp)
    holding = steps_covered_by(np.flatnonzero(is_held))
    if observed.has_broker:  # The bar that fills an order matters most, so it is listed twice.
        return {
            "after an order": order_steps + 1,
            "order": _steps_traded_at_the_open(lab),
            "after another order": order_steps + 1,
            "holding": holding,
        }
    entries = np.flatnonzero(is_held[1:] & ~is_held[:-1]) + 1
    exits = steps_covered_by(np.flatnonzero(is_held[:-1] & ~is_held[1:]))
    moves = np.roll(lab.moves[:, lab.traded_assets], -lead, axis=0)
    change_count = max(min(len(steps), _MAX_RETURNS_FITTED) // _RETURNS_PER_SURPRISE, _MIN_SURPRISE_COUNT)
    month_ends = np.flatnonzero(np.diff(lab.panel.stamps[steps].astype("M8[M]").astype(int)))
    return {
        "entry": steps_covered_by(entries),
        "exit through a gap": exits[np.argsort(-_largest_gaps(lab)[exits])][: len(exits) // 10 + 3],
        "change": steps_covered_by(_changes_of_position(observed.returns, moves)[:change_count]),
        "after an order": order_steps + 1,
        "order": order_steps,
        "exit": exits,
        "after an entry": steps_covered_by(entries + 1),
        "holding": holding,
        "month's end": steps[month_ends[month_ends > is_held.argmax()]],
    }


def _steps_traded_at_the_open(lab: Lab) -> Indices:
    fills = lab.subject.observed.fills
    return np.unique([fill.bar for fill in fills if fill.placed >= fill.bar > 0]).astype(np.intp)


def _with_assets(occasions: dict[int, str], lab: Lab, rng: np.random.Generator) -> list[Probe]:
    """Return a probe for each step. Each probe moves assets of one exchange, and the exchanges take turns."""
    symbols = np.array([asset.bars.symbol for asset in lab.panel.assets])
    exchanges = lab.panel.clock_groups
    probes = []
    for number, (step, occasion) in enumerate(occasions.items()):
        turn, exchange = divmod(number, len(exchanges))
        exchange_symbols = symbols[list(exchanges[exchange])]
        # Moving all assets tests market timing, and moving half of them tests a ranking of the assets.
        count = len(exchange_symbols) if turn % 3 == 1 else max(len(exchange_symbols) // 2, 1)
        moved = rng.permutation(np.unique(exchange_symbols))
        # A probe that moves none of the traded assets earns nothing, so one of those comes first.
        moved = np.roll(moved, -int(np.isin(moved, symbols[lab.traded_assets]).argmax()))[:count]
        probes.append(Probe(step, frozenset(np.flatnonzero(np.isin(symbols, moved)).tolist()), occasion))
    return probes


def _largest_gaps(lab: Lab) -> Floats:
    """Return, for each step, the largest gap of any traded asset."""
    gaps = np.zeros(len(lab.panel))
    for number in lab.traded_assets:
        np.maximum.at(gaps, lab.panel.steps(number), np.abs(log_moves(lab.panel.assets[number].values)[:, 0]))
    return gaps


def _changes_of_position(returns: Floats, moves: Floats) -> Indices:
    """Return the rows at which the position seems to change, the clearest first, by a rolling regression."""
    skipped_count = max(len(returns) - _MAX_RETURNS_FITTED, 0)
    returns, moves = returns[skipped_count:], moves[skipped_count:]
    asset_count = moves.shape[1]
    window = asset_count + _SPARE_RETURNS if asset_count > 1 else 1
    if asset_count > _MAX_ASSETS_FITTED or len(returns) < 3 * (window + 1):
        return np.array([], np.intp)
    # Least squares in each window. The tiny terms avoid a division by zero.
    past_moves = sliding_window_view(moves[:-1], window, axis=0)
    past_returns = sliding_window_view(returns[:-1], window)[..., None]
    squares = past_moves @ past_moves.transpose(0, 2, 1) + 1e-12 * np.eye(asset_count)
    holdings = np.linalg.solve(squares, past_moves @ past_returns)[..., 0]
    errors = np.abs(returns[window:] - (holdings * moves[window:]).sum(axis=1))
    surprise = errors[1:] / (errors[:-1] + _ERROR_FLOOR * np.abs(returns).mean() + 1e-15)
    rows = np.argsort(-surprise)
    return np.asarray(rows[surprise[rows] > _MIN_SURPRISE] + window + 1 + skipped_count)
