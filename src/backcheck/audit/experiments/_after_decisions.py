"""Follow a script's decisions with a crash, and with a rally. No decision may change.

This finds a signal that later bars confirm, such as a swing low, a fractal or a zigzag. Such a leak may touch
only a few decisions, so bars that are altered at random would miss it.
"""

from itertools import product

from backcheck.audit.experiments._altering import Shape
from backcheck.audit.experiments._bar_runs import BarRuns, extreme_move
from backcheck.audit.experiments._lab import Experiment, Lab
from backcheck.audit.experiments._past_check import PastCheck
from backcheck.audit.experiments._probes import probes_after_decisions

# The number of decisions that are tested. A leak that touches one decision in five is missed in 7% of audits.
_DECISION_COUNT = 12
# Far-apart decisions share a run. If few of them can, fewer are tested.
_MAX_FIRST_RUNS = 8
# Decisions are first tried this many steps apart, which is enough for most strategies to forget a jump.
_FIRST_SPACING = 60


def _run(lab: Lab) -> None:
    runs, move = BarRuns(lab), extreme_move(lab)
    rally, crash = Shape(move / 2, move, move / 2, move), Shape(-move / 2, -move / 2, -move, -move)
    cases = list(product(probes_after_decisions(lab, _DECISION_COUNT), (rally, crash)))
    if runs.run_in_packs(
        cases,
        is_exact=False,
        finds_leak=PastCheck(lab, runs).finds_leak,
        max_runs=_MAX_FIRST_RUNS,
        spacing=_FIRST_SPACING,
    ):
        return
    if runs.tested_probes:
        lab.passed.append(f"None of {len(runs.tested_probes)} decisions changed with a jump just after it.")


def _applies_to(lab: Lab) -> bool:
    # A list of closed trades does not show when each was decided.
    shows_decisions = lab.subject.keeps_own_books and (lab.is_marked or bool(lab.subject.observed.orders))
    return shows_decisions and not lab.has_fault_in_code


EXPERIMENT = Experiment("after decisions", _applies_to, _run, usual_runs=6)
