"""Run the strategy again on the real prices. Unless it repeats itself, no other comparison means anything."""

from backcheck.audit._subject import Trial
from backcheck.audit.experiments._comparison import first_difference
from backcheck.audit.experiments._detector import UNREPEATABLE
from backcheck.audit.experiments._lab import Experiment, Lab, Remark

_FIRST_SEED, _OTHER_SEED = 0, 1


def _run(lab: Lab) -> None:
    first, last = lab.subject.decided, lab.subject.step_count - 1
    for seed in (_OTHER_SEED, _FIRST_SEED):
        lab.check_time()
        [second] = lab.subject.decide([Trial(last)], seed)
        if second and not first_difference(first, second, last, last_return=last):
            lab.randomness = "none" if seed == _OTHER_SEED else "seeded"
            return
        if second and seed == _OTHER_SEED:
            message = "The strategy draws unseeded random numbers, which were fixed for the audit."
            if len(first.returns):
                message += (
                    f" Another draw returns {second.over(0, last):,.1%}, not {first.over(0, last):,.1%}."
                )
            lab.remarks["random"] = Remark("warning", message)
    lab.randomness = "unrepeatable"
    lab.doubt = UNREPEATABLE if second else "A second run on the same prices failed or timed out."


EXPERIMENT = Experiment("a second run", lambda lab: lab.budget.is_thorough and not lab.faults, _run)
