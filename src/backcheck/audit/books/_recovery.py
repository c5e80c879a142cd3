"""Recovers the positions of a program that computes its own returns, in as few runs as it can.

Differentiation needs a run for each asset, and two more. Reading a variable needs two runs however many
assets there are: one to fetch the variables, and one to confirm the choice.
"""

from collections.abc import Sequence

import numpy as np

from backcheck.audit._work import OverBudgetError
from backcheck.audit.books._differentiation import SPARE_RUNS, differentiate
from backcheck.audit.books._grid import PriceGrid, distinct_assets
from backcheck.audit.books._reconciliation import Reconciliation, reconcile
from backcheck.audit.books._responses import Prober
from backcheck.audit.books._variables import legs_of_variable, predict_responses
from backcheck.audit.experiments._lab import Lab

_FEW_ASSETS = 2  # Up to this many, differentiation is tried first.
# With no variable to read, differentiation is the last resort. These limit what it may cost.
_MAX_ASSETS_OF_SLOW_PROGRAM, _MAX_ASSETS, _MAX_SECONDS = 5, 12, 10
# Positions that leave less than this fraction of a usual return unexplained need no second opinion.
_CLOSE_MISFIT = 0.002
_UNMEASURED_PENALTY = 0.1  # So 2% of unmeasured positions call for a second opinion too.


def recover_positions(lab: Lab, traded: Sequence[int]) -> Reconciliation | None:
    """Return the result reconciled with its positions. If they are not found, record that as untested."""
    grid = PriceGrid(lab.panel, distinct_assets(lab.panel, traded, lab.subject.observed.steps))
    prober = Prober(lab, grid)
    methods = [_by_differentiation, _by_variable]
    if len(grid.assets) > _FEW_ASSETS:
        methods.reverse()
    reason = "its positions could not be recovered"
    reconciliations: list[Reconciliation] = []
    try:
        for method in methods if grid.assets and lab.randomness != "unrepeatable" else ():
            reconciliations += filter(None, [method(lab, grid, prober)])
            if reconciliations and _doubt(reconciliations[-1]) < _CLOSE_MISFIT:
                break
    except OverBudgetError:
        reason = "the budget did not cover the runs that recover its positions"
    if not reconciliations:
        lab.not_testable.append(f"its bookkeeping and its costs, since {reason}")
    return min(reconciliations, key=_doubt, default=None)


def _doubt(reconciliation: Reconciliation) -> float:
    """Return the misfit, plus a penalty for positions that went unmeasured, as on a bar with no move."""
    return reconciliation.misfit + _UNMEASURED_PENALTY * float(np.isnan(reconciliation.legs.sizes).mean())


def _by_differentiation(lab: Lab, grid: PriceGrid, prober: Prober) -> Reconciliation | None:
    observed, run_count = lab.subject.observed, len(grid.assets) + SPARE_RUNS
    is_quick = run_count * lab.subject.seconds <= _MAX_SECONDS
    if len(grid.assets) > (_MAX_ASSETS if is_quick else _MAX_ASSETS_OF_SLOW_PROGRAM):
        return None
    responses = prober.responses(run_count)
    legs = differentiate(grid, observed, responses) if responses else None
    return reconcile(grid, legs, observed.returns) if legs else None


def _by_variable(lab: Lab, grid: PriceGrid, prober: Prober) -> Reconciliation | None:
    observed = lab.subject.observed
    lab.work.spend()
    legs = legs_of_variable(grid, observed, lab.subject.position_tables())
    responses = prober.responses(1) if legs else None
    if not (legs and responses and predict_responses(legs, responses)):
        return None
    return reconcile(grid, legs, observed.returns)
