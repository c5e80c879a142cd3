"""The bars worth altering: those on which a strategy acts."""

from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from backcheck.audit.experiments._lab import Lab
from backcheck.audit.experiments._no_edge import log_moves
from backcheck.market import Floats, Indices

_MOST_ASSETS_FITTED, _MOST_RETURNS_FITTED = 15, 3000


@dataclass(frozen=True)
class Site:
    step: int
    moved: frozenset[int]
    """The assets whose bar is altered."""
    occasion: str


def holding_site(lab: Lab) -> Site:
    """In the midst of a position, where a return that is stamped early shows."""
    observed = lab.subject.observed
    sizes = np.abs(observed.returns[:-1])
    held = np.minimum(sizes, np.roll(sizes, 1)) + 1e-3 * sizes
    held[: len(held) // 5] *= 1e-6
    return Site(
        int(observed.steps[int(held.argmax()) + 1]), frozenset(range(len(lab.panel.assets))), "holding"
    )


def sites(lab: Lab, lead: int, count: int) -> list[Site]:
    """Of each kind of occasion in turn. A return covers the bar `lead` returns after its stamp."""
    observed, random = lab.subject.observed, np.random.default_rng(lab.seed)
    steps, sizes = observed.steps, np.abs(observed.returns)
    is_held = sizes > 1e-3 * sizes.mean()

    def covered(rows: Indices) -> Indices:
        return steps[np.minimum(rows + lead, len(steps) - 1)]

    entries = np.flatnonzero(is_held[1:] & ~is_held[:-1]) + 1
    exits = covered(np.flatnonzero(is_held[:-1] & ~is_held[1:]))
    placed = np.unique([each.bar for each in observed.orders]).astype(np.intp)
    months = lab.panel.closings[steps].astype("M8[s]") - np.timedelta64(1, "s")
    month_ends = np.flatnonzero(np.diff(months.astype("M8[M]").astype(int)))
    occasions = {
        "entry": covered(entries),
        "exit through a gap": exits[np.argsort(-_gaps(lab)[exits])][: len(exits) // 10 + 3],
        "change": covered(_changes_of_exposure(observed.returns, np.roll(lab.moves, -lead, axis=0))),
        "after an order": placed + 1,
        "order": placed[: 0 if observed.has_broker else None],
        "exit": exits,
        "after an entry": covered(entries + 1),
        "holding": covered(np.flatnonzero(is_held)),
        "month's end": steps[month_ends[month_ends > is_held.argmax()]],
    }
    if observed.has_broker:
        occasions = {
            "after an order": placed + 1,
            "order": _at_the_open(lab),
            "after another": placed + 1,
            "holding": occasions["holding"],
        }
    shuffled = (
        [(int(step), name) for step in random.permutation(each)[:count]] for name, each in occasions.items()
    )
    chosen: dict[int, str] = {}
    for step, name in filter(None, chain.from_iterable(zip_longest(*shuffled))):
        if steps[0] < step < steps[-1] and len(chosen) < count:
            chosen.setdefault(step, name)
    return _with_assets(chosen, lab, random)


def sites_at_the_open(lab: Lab, count: int) -> list[Site]:
    """Bars at whose open it trades, by an order that it placed on that same bar."""
    random = np.random.default_rng(lab.seed)
    return _with_assets(
        dict.fromkeys(random.permutation(_at_the_open(lab))[:count].tolist(), "order"), lab, random
    )


def _at_the_open(lab: Lab) -> Indices:
    return np.unique([each.bar for each in lab.subject.observed.fills if each.placed >= each.bar > 0]).astype(
        np.intp
    )


def _with_assets(chosen: dict[int, str], lab: Lab, random: np.random.Generator) -> list[Site]:
    assets = len(lab.panel.assets)
    symbols = np.array([each.bars.symbol for each in lab.panel.assets])
    found = []
    for number, (step, name) in enumerate(chosen.items()):
        # All assets show a rule of timing, and some of them a ranking.
        some = random.permutation(np.unique(symbols))[: assets if number % 3 == 1 else max(assets // 2, 1)]
        found.append(Site(step, frozenset(np.flatnonzero(np.isin(symbols, some)).tolist()), name))
    return found


def _gaps(lab: Lab) -> Floats:
    """The largest of any asset at each step."""
    gaps = np.zeros(len(lab.panel))
    for number, asset in enumerate(lab.panel.assets):
        np.maximum.at(gaps, lab.panel.steps(number), np.abs(log_moves(asset.values)[:, 0]))
    return gaps


def _changes_of_exposure(returns: Floats, moves: Floats) -> Indices:
    """Where the holdings that explain the last few returns stop explaining the next."""
    skipped, assets = max(len(returns) - _MOST_RETURNS_FITTED, 0), moves.shape[1]
    returns, moves = returns[skipped:], moves[skipped:]
    window = assets + (assets > 1) * 3
    if assets > _MOST_ASSETS_FITTED or len(returns) < 3 * window + 3:
        return np.array([], np.intp)
    before = sliding_window_view(moves[:-1], window, axis=0)
    squares = before @ before.transpose(0, 2, 1) + 1e-12 * np.eye(assets)
    holdings = np.linalg.solve(squares, before @ sliding_window_view(returns[:-1], window)[..., None])[..., 0]
    errors = np.abs(returns[window:] - (holdings * moves[window:]).sum(axis=1))
    surprise = errors[1:] / (errors[:-1] + 0.02 * np.abs(returns).mean() + 1e-15)
    rows = np.argsort(-surprise)[: max(len(surprise) // 60, 5)]
    return np.asarray(rows[surprise[rows] > 3] + window + 1 + skipped)
