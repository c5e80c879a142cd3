"""Give the past other futures. A statistic of the whole sample, or hindsight, then shows."""

import numpy as np

from backcheck.audit.experiments._altering import with_future
from backcheck.audit.experiments._changes import first_change
from backcheck.audit.experiments._lab import Lab, Symptom

# Where each future begins, as a share of the time in which the strategy is active.
_CUTS = (0.5, 0.4, 0.25, 0.7, 0.6, 0.8, 0.15, 0.35)
# A return may honestly be stamped before the bars that it covers. `one_bar` tests these last ones.
_STEPS_SPARED, _RETURNS_SPARED = 60, 3


def other_futures(lab: Lab) -> Symptom | None:
    real = lab.subject.observed
    active = real.steps[real.returns != 0]

    def tried(future: int) -> Symptom | None:
        cut = int(active[int(len(active) * _CUTS[future])])
        panel = with_future(lab.panel, cut, future, lab.seed)
        if (other := lab.observe(panel)) is None:
            return None
        spared = [
            each.steps[(each.returns != 0) & (each.steps <= cut)][-_RETURNS_SPARED:] for each in (real, other)
        ]
        last = int(np.concatenate([[cut - min(_STEPS_SPARED, (cut - active[0]) // 2)], *spared]).min()) - 1
        if (change := first_change(real, other, last, last_order=cut)) is None:
            return None
        evidence = (
            f"On {lab.panel.label(change.step)} it has {change.really}. With other prices after "
            f"{lab.panel.label(cut)}, and the same until then, it has {change.otherwise}."
        )
        return Symptom(
            "lookahead", evidence, change.step, (lab.panel, panel), change.line, change.step <= last
        )

    return next(filter(None, lab.each("Other futures", tried, range(len(_CUTS)))), None)
