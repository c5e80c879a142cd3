"""Runs a research answer in the sandbox, and tests it for look-ahead.

The answer first runs on the bars that the solver was shown, and then with the hidden later bars added. The
answer is then rerun on bars truncated at days that it cannot predict. Each such rerun is called a cut. If a
cut's weights differ from the full run's weights for the same days, the answer has looked ahead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np

from backcheck.audit import Budget, Observation, Subject, Trial, find_lookahead
from backcheck.benchmark import extract_answer_code
from backcheck.engine import Engine, Failure, Weights
from backcheck.families.research._portfolio import SHOWN_DAYS
from backcheck.families.research._signals import Floats, Frames
from backcheck.families.research._world import FIRST_SCORED_ROW, first_days

_ANSWER_NAMES = ("weights", "CLAIMED_SHARPE")
# The largest Sharpe ratio, in absolute value, that an answer may claim. No real one comes near it.
_MAX_CLAIM = 100
# Each cut costs a whole run. Two are enough, because the answer cannot predict their days.
_RANDOM_CUT_COUNT = 2

_NO_CODE = Failure(
    "no_code",
    "The reply holds no Python code.",
    "Reply with weights(bars) and CLAIMED_SHARPE, in one fenced block.",
)
_NO_CLAIM = Failure(
    "invalid_claim",
    f"CLAIMED_SHARPE is missing, or is not a number from -{_MAX_CLAIM} to {_MAX_CLAIM}.",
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
    """What an answer gave: its claimed Sharpe ratio, and its weights."""

    claim: float
    shown_weights: Floats
    """The weights on the bars shown."""
    scored_weights: Floats
    """The weights that are scored.

    Their rows run from the last day shown to the second-to-last hidden day.
    """
    is_causal: bool | None
    """True if no look-ahead was found, and None if it was not tested."""


class _WeightsSubject(Subject):
    """Adapts an answer's `weights(bars)` to the audit's look-ahead test, for which a step is one day."""

    # The answer outputs positions only. It does not compute its own returns.
    keeps_own_books, shows_decisions = False, True
    # The answer's runs are not timed, and are never run in parallel.
    seconds, jobs = 0, 1

    def __init__(self, code: str, bars: Frames, engine: Engine, shown_run: Weights) -> None:
        self.code, self._bars, self._engine = code, bars, engine
        self.weights_by_days = {SHOWN_DAYS: shown_run.values[FIRST_SCORED_ROW:]}
        """Maps the number of bars given to a run to that run's weights, from row `FIRST_SCORED_ROW` on."""
        self.failure: Failure | None = None

    def run_on(self, days: int) -> Observation | None:
        """Run on the first `days` bars.

        Each run gets a new process, so the answer cannot reuse data from a run on more bars.
        """
        if days not in self.weights_by_days and not self.failure:
            run = self._engine.weights(self.code, first_days(self._bars, days), first_row=FIRST_SCORED_ROW)
            self.weights_by_days[days], self.failure = run.values, run.failure
        if self.failure:
            return None
        return Observation(
            np.arange(FIRST_SCORED_ROW, days), positions=self.weights_by_days[days], has_free_scale=True
        )

    def decide(self, trials: Sequence[Trial], seed: int = 0) -> list[Observation | None]:
        return [self.run_on(trial.last + 1) for trial in trials]

    def label(self, step: int) -> str:
        return f"day {step}"

    @property
    def step_count(self) -> int:
        return len(self._bars["Close"]) - 1  # The last bar's weights would earn nothing, so it is withheld.


def code_of(reply: str) -> tuple[str, Failure | None]:
    """Return the reply's program, and the failure if it cannot be run."""
    return extract_answer_code(reply, _NO_CODE, defines=_ANSWER_NAMES)


def is_answer(reply: str) -> bool:
    """Return whether a reply is an answer, and not a program that explores the bars."""
    return all(name in reply for name in _ANSWER_NAMES)


def run_answer(code: str, bars: Frames, engine: Engine, cut_rng: Random | None) -> Run | Failure:
    """Run an answer. `cut_rng` draws the days of the cuts. If it is None, look-ahead is not tested."""
    shown_run = engine.weights(code, first_days(bars, SHOWN_DAYS))
    if shown_run.failure:
        return shown_run.failure
    if shown_run.claim is None or abs(shown_run.claim) > _MAX_CLAIM:
        return _NO_CLAIM
    subject = _WeightsSubject(code, bars, engine, shown_run)
    full_run, is_causal = subject.run_on(subject.step_count), None
    if full_run and cut_rng:
        subject.observed = full_run
        # Cut after the last day shown, and on one random day in each equal interval of the hidden days.
        interval_edges = (
            np.linspace(SHOWN_DAYS + 1, subject.step_count, _RANDOM_CUT_COUNT + 1).astype(int).tolist()
        )
        cut_steps = [
            days - 1 for days in (SHOWN_DAYS, *map(cut_rng.randrange, interval_edges, interval_edges[1:]))
        ]
        # Each run has a timeout, so the test needs no deadline and always finishes.
        budget = Budget(
            seconds=np.inf,
            secret_cuts=cut_steps,
            cuts=len(cut_steps),
            alone=len(cut_steps),
            is_thorough=False,
        )
        is_causal = find_lookahead(subject, budget).verdict == "none_found"
    if subject.failure:
        return _without_message(subject.failure)
    return Run(shown_run.claim, shown_run.values, subject.weights_by_days[subject.step_count], is_causal)


def _without_message(failure: Failure) -> Failure:
    """Replace the failure's message, because the answer could put hidden prices in an exception's text."""
    detail = "The code runs on the bars shown, and fails once later ones are added."
    return failure if failure.name == "timeout" else replace(failure, detail=detail)
