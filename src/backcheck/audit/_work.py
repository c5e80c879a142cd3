"""Count the work that an audit spends on reruns, and keep it within the budget.

Each rerun is charged at the cost of the program's first run, however long it really takes. No clock is read,
so a busy machine gets the same reruns, and the same verdict, as an idle one.
"""

import math
import threading

# With no --budget, an audit may spend this many seconds or this many runs for each result, whichever is more.
# The runs are several times what the search for faults needs, so a slow script never lacks a verdict for want
# of budget.
_DEFAULT_SECONDS, _DEFAULT_RUNS = 300, 500


class OverBudgetError(Exception):
    """The budget does not cover another run."""


class Work:
    """One audit's budget, in seconds of runs. All the steps of the audit draw on it, from any thread.

    `limit` is the user's --budget, or None for a default that grows with `run_seconds`, the cost of one run.
    """

    def __init__(self, limit: float | None, run_seconds: float, result_count: int = 1) -> None:
        self.run_seconds = run_seconds
        default = max(_DEFAULT_SECONDS, _DEFAULT_RUNS * result_count * run_seconds)
        self.limit = default if limit is None else limit
        self.runs = 0.0
        """The number of runs that were charged. A run on half of the bars counts as half a run."""
        self._lock = threading.Lock()

    @property
    def runs_left(self) -> float:
        return self.limit / self.run_seconds - self.runs if self.run_seconds else math.inf

    def affords(self, runs: float) -> bool:
        """Return whether the budget covers that many more runs."""
        return runs <= self.runs_left

    def spend(self, runs: float = 1) -> None:
        """Charge runs that are about to start. Raise `OverBudgetError` if the budget does not cover them."""
        with self._lock:
            if not self.affords(runs):
                raise OverBudgetError
            self.runs += runs
