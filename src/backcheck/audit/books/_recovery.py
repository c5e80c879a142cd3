"""Recovers the positions of a program that computes its own returns, in as few runs as it can.

Fixed weights, and shares that are kept for a while, follow from the equity curve, with no run. Reading a
variable takes one run, however many assets there are. Differentiation takes a run for each asset and two
more. Each method is tried only if those before it do not explain the returns closely.
"""

from collections.abc import Sequence

import numpy as np

from backcheck.audit._work import OverBudgetError
from backcheck.audit.books._day_trades import DAY_TRADE_RUNS, ledger_of_day_trades
from backcheck.audit.books._differentiation import SPARE_RUNS, differentiate
from backcheck.audit.books._fixed_weights import legs_of_fixed_weights
from backcheck.audit.books._grid import PriceGrid, distinct_assets
from backcheck.audit.books._ledger import Ledger
from backcheck.audit.books._reconciliation import Reconciliation, reconcile
from backcheck.audit.books._responses import measure_responses
from backcheck.audit.books._shares import legs_of_steady_shares
from backcheck.audit.books._variables import legs_of_variable
from backcheck.audit.experiments._lab import Lab

# These limit what differentiation may cost.
_MAX_ASSETS_OF_SLOW_PROGRAM, _MAX_ASSETS, _MAX_SECONDS = 5, 12, 10
# Positions need no second opinion if they leave less than this fraction of a usual return unexplained, and
# fewer than this fraction of them are unknown.
_CLOSE_MISFIT, _CLOSE_UNKNOWN_FRACTION = 0.002, 0.03
_UNKNOWN_PENALTY = 0.2
_MIN_SAME_SIGN_FRACTION = 0.5  # A breakout is bought above the open, so it may lose on a rising bar.


def recover_positions(
    lab: Lab, traded: Sequence[int], *, adds_interest: bool
) -> Reconciliation | Ledger | None:
    """Return the result reconciled with its positions. If they are not found, record that as untested.

    Day trades that start inside a bar cannot be reconciled, and give only a ledger. `adds_interest` says
    whether the code seems to add interest, which may explain large returns on bars with no position.
    """
    grid = PriceGrid(lab.panel, distinct_assets(lab.panel, traded, lab.subject.observed.steps))
    reason = "its positions could not be recovered"
    reconciliations: list[Reconciliation] = []
    try:
        if grid.assets and lab.randomness != "unrepeatable":
            for method in (_by_fixed_weights, _by_steady_shares, _by_variable, _by_differentiation):
                reconciled = method(lab, grid)
                if reconciled and (adds_interest or not reconciled.has_fixed_payoffs):
                    reconciliations.append(reconciled)
                    if _is_close(reconciled):
                        break
            if not reconciliations and (ledger := _as_day_trades(lab, grid)):
                return ledger
    except OverBudgetError:
        reason = "the budget did not cover the runs that recover its positions"
    if not reconciliations:
        lab.not_testable.append(f"its bookkeeping and its costs, since {reason}")
    return min(reconciliations, key=_doubt, default=None)


def _is_close(reconciliation: Reconciliation) -> bool:
    return (
        reconciliation.misfit < _CLOSE_MISFIT and _unknown_fraction(reconciliation) < _CLOSE_UNKNOWN_FRACTION
    )


def _doubt(reconciliation: Reconciliation) -> float:
    """Return a score for choosing among reconciliations. A missed trade matters more than a little noise."""
    return reconciliation.misfit + _UNKNOWN_PENALTY * _unknown_fraction(reconciliation)


def _unknown_fraction(reconciliation: Reconciliation) -> float:
    """Return the fraction of positions that are unexplained or unmeasured, as on a bar with no move."""
    is_unexplained = ~reconciliation.is_explained[reconciliation.is_active]
    return float(np.isnan(reconciliation.legs.sizes).mean() + is_unexplained.mean())


def _by_fixed_weights(lab: Lab, grid: PriceGrid) -> Reconciliation | None:
    legs = legs_of_fixed_weights(grid, lab.subject.observed)
    return reconcile(grid, legs, lab.subject.observed.returns) if legs else None


def _by_steady_shares(lab: Lab, grid: PriceGrid) -> Reconciliation | None:
    legs = legs_of_steady_shares(grid, lab.subject.observed)
    return reconcile(grid, legs, lab.subject.observed.returns) if legs else None


def _by_differentiation(lab: Lab, grid: PriceGrid) -> Reconciliation | None:
    observed, run_count = lab.subject.observed, len(grid.assets) + SPARE_RUNS
    is_quick = run_count * lab.subject.seconds <= _MAX_SECONDS
    if len(grid.assets) > (_MAX_ASSETS if is_quick else _MAX_ASSETS_OF_SLOW_PROGRAM):
        return None
    responses = measure_responses(lab, grid, run_count)
    legs = differentiate(grid, observed, responses) if responses else None
    return reconcile(grid, legs, observed.returns) if legs else None


def _by_variable(lab: Lab, grid: PriceGrid) -> Reconciliation | None:
    observed = lab.subject.observed
    lab.work.spend()
    legs = legs_of_variable(grid, observed, lab.subject.position_tables())
    return reconcile(grid, legs, observed.returns) if legs else None


def _as_day_trades(lab: Lab, grid: PriceGrid) -> Ledger | None:
    # Only a result whose returns go with their own bars' moves from the open is worth the runs.
    observed = lab.subject.observed
    steps, returns = observed.steps[observed.returns != 0], observed.returns[observed.returns != 0]
    moves = grid.moves(2 * steps, 2 * steps + 1, with_dividends=False)[:, 0]
    if len(grid.assets) > 1 or (np.sign(moves) == np.sign(returns)).mean() < _MIN_SAME_SIGN_FRACTION:
        return None
    responses = measure_responses(lab, grid, DAY_TRADE_RUNS, only_closes=True)
    return ledger_of_day_trades(observed, responses, len(lab.panel)) if responses else None
