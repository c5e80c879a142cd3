"""Running an answer on the bars shown and on later ones, and checking that it does not look ahead."""

from dataclasses import dataclass, replace
from random import Random

import numpy as np

from backcheck.benchmark import answer_code
from backcheck.engine import Engine, Failure
from backcheck.families.research._portfolio import SHOWN_DAYS
from backcheck.families.research._signals import Floats, Frames
from backcheck.families.research._world import FIRST_SCORED, first_days

_ANSWER_NAMES = ("weights", "CLAIMED_SHARPE")
_LARGEST_CLAIM = 100
_CUTS = 2
# As a share of the largest weight. It allows for rounding in single precision.
_TOLERANCE = 1e-5

_NO_CODE = Failure(
    "no_code",
    "The reply holds no Python code.",
    "Reply with weights(bars) and CLAIMED_SHARPE, in one fenced block.",
)
_NO_CLAIM = Failure(
    "invalid_claim",
    f"CLAIMED_SHARPE is missing, or is not a number from -{_LARGEST_CLAIM} to {_LARGEST_CLAIM}.",
    "Set CLAIMED_SHARPE, at the top level, to the annual Sharpe ratio that you expect after costs.",
)
LOOKAHEAD = Failure(
    "lookahead",
    "A row of weights changes when later bars are added.",
    "Compute each row from that day and earlier ones. Fit and standardise on the bars shown or on a "
    "trailing window, never on all of `bars`. Cut the bars off before you take next-day returns.",
)


@dataclass(frozen=True)
class Run:
    claim: float
    shown: Floats
    """The weights on the bars shown."""
    later: Floats
    """Those from `FIRST_SCORED` to the last bar but one."""
    is_causal: bool | None


def code_of(reply: str) -> tuple[str, Failure | None]:
    """The reply's program, and why it cannot be run."""
    return answer_code(reply, _NO_CODE, defines=_ANSWER_NAMES)


def is_answer(reply: str) -> bool:
    """As against a program that explores the bars."""
    return all(name in reply for name in _ANSWER_NAMES)


def run_answer(code: str, bars: Frames, engine: Engine, cuts: Random | None) -> Run | Failure:
    """Each call has a process of its own, so that none can remember the bars of a longer one.

    `cuts` draws the lengths of the shorter runs. Without it, look-ahead is not checked.
    """
    shown = engine.weights(code, first_days(bars, SHOWN_DAYS))
    if shown.failure:
        return shown.failure
    if shown.claim is None or abs(shown.claim) > _LARGEST_CLAIM:
        return _NO_CLAIM
    # The last bar's weights would earn nothing, so the code never gets that bar.
    days = len(bars["Close"]) - 1
    edges = np.linspace(SHOWN_DAYS + 1, days, _CUTS + 1).astype(int).tolist()
    lengths = [days, *map(cuts.randrange, edges, edges[1:])] if cuts else [days]
    runs = []
    for length in lengths:
        run = engine.weights(code, first_days(bars, length), first_row=FIRST_SCORED)
        if run.failure:
            return _without_message(run.failure)
        runs.append(run.values)
    whole, *shorter = runs
    is_causal = all(_agrees(whole, each) for each in (shown.values[FIRST_SCORED:], *shorter))
    return Run(shown.claim, shown.values, whole, is_causal if cuts else None)


def _agrees(whole: Floats, start: Floats) -> bool:
    """Up to one positive factor, since the scale is not scored."""
    same = whole[: len(start)]
    with np.errstate(all="ignore"):
        if np.abs(same - start).max() <= _TOLERANCE * np.abs(whole).max():
            return True
        return bool(np.abs(same / np.abs(same).max() - start / np.abs(start).max()).max() <= _TOLERANCE)


def _without_message(failure: Failure) -> Failure:
    """The code chooses its error's message, which could spell out the hidden bars."""
    detail = "The code runs on the bars shown, and fails once later ones are added."
    return failure if failure.name == "timeout" else replace(failure, detail=detail)
