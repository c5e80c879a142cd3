"""Run an answer on the bars shown and on the hidden ones, and test it for look-ahead with secret cuts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

import numpy as np

from backcheck.audit import Budget, Observation, Subject, Trial, find_lookahead
from backcheck.benchmark import extract_answer_code
from backcheck.engine import Engine, Failure, Weights
from backcheck.families.research._portfolio import SHOWN_DAYS
from backcheck.families.research._signals import Floats, Frames
from backcheck.families.research._world import FIRST_SCORED, first_days

_ANSWER_NAMES = ("weights", "CLAIMED_SHARPE")
# No real Sharpe ratio comes near this.
_LARGEST_CLAIM = 100
# Each cut costs a whole run, and a strategy that cannot foresee the cuts is caught by few.
_SECRET_CUTS = 2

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
    """What an answer gave: its claimed Sharpe ratio, and its weights."""

    claim: float
    shown: Floats
    """The weights on the bars shown."""
    later: Floats
    """The weights from `FIRST_SCORED` to the last bar but one."""
    is_causal: bool | None


class _WeightsSubject(Subject):
    """An answer's `weights(bars)`, as the look-ahead detector sees it."""

    keeps_own_books, shows_decisions = False, True
    seconds, jobs = 0, 1

    def __init__(self, code: str, bars: Frames, engine: Engine, shown: Weights) -> None:
        self.code, self._bars, self._engine = code, bars, engine
        self.weights = {SHOWN_DAYS: shown.values[FIRST_SCORED:]}
        """The scored rows of each run so far, by the number of bars that it was given."""
        self.failure: Failure | None = None

    def run_on(self, days: int) -> Observation | None:
        """Run on the first `days` bars. Each run has its own process, so none can remember a longer one."""
        if days not in self.weights and not self.failure:
            run = self._engine.weights(self.code, first_days(self._bars, days), first_row=FIRST_SCORED)
            self.weights[days], self.failure = run.values, run.failure
        if self.failure:
            return None
        return Observation(np.arange(FIRST_SCORED, days), positions=self.weights[days], has_free_scale=True)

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


def run_answer(code: str, bars: Frames, engine: Engine, cuts: Random | None) -> Run | Failure:
    """Run an answer. `cuts` draws the secret cuts, and without it look-ahead is not tested."""
    shown = engine.weights(code, first_days(bars, SHOWN_DAYS))
    if shown.failure:
        return shown.failure
    if shown.claim is None or abs(shown.claim) > _LARGEST_CLAIM:
        return _NO_CLAIM
    subject = _WeightsSubject(code, bars, engine, shown)
    whole, is_causal = subject.run_on(subject.step_count), None
    if whole and cuts:
        subject.observed = whole
        edges = np.linspace(SHOWN_DAYS + 1, subject.step_count, _SECRET_CUTS + 1).astype(int).tolist()
        steps = [days - 1 for days in (SHOWN_DAYS, *map(cuts.randrange, edges, edges[1:]))]
        # The engine limits each run, so the test needs no deadline and always finishes.
        budget = Budget(
            seconds=np.inf, secret_cuts=steps, cuts=len(steps), alone=len(steps), is_thorough=False
        )
        is_causal = find_lookahead(subject, budget).verdict == "none_found"
    if subject.failure:
        return _without_message(subject.failure)
    return Run(shown.claim, shown.values, subject.weights[subject.step_count], is_causal)


def _without_message(failure: Failure) -> Failure:
    """Withhold an error's message. The code chooses it, and could spell out the hidden bars in it."""
    detail = "The code runs on the bars shown, and fails once later ones are added."
    return failure if failure.name == "timeout" else replace(failure, detail=detail)
