"""Run the strategy again on the real prices. If the two runs differ, no other comparison can be trusted."""

from backcheck.audit._subject import Trial
from backcheck.audit.experiments._comparison import first_difference
from backcheck.audit.experiments._detector import UNREPEATABLE
from backcheck.audit.experiments._lab import Experiment, Lab, Remark

_FIRST_SEED, _OTHER_SEED = 0, 1


def _run(lab: Lab) -> None:
    first_run, last_step = lab.subject.decided, lab.subject.step_count - 1
    # If a rerun with another seed matches the first run, the strategy is not random. If only a rerun with the
    # same seed matches, the strategy is random but repeatable.
    for seed in (_OTHER_SEED, _FIRST_SEED):
        [rerun] = lab.decide([Trial(last_step)], seed)
        if rerun and not first_difference(first_run, rerun, last_step, last_return_step=last_step):
            lab.randomness = "none" if seed == _OTHER_SEED else "seeded"
            return
        if rerun and seed == _OTHER_SEED:
            message = "The strategy draws unseeded random numbers, which were fixed for the audit."
            if len(first_run.returns):
                other_total, first_total = rerun.over(0, last_step), first_run.over(0, last_step)
                message += f" Another draw returns {other_total:,.1%}, not {first_total:,.1%}."
            lab.remarks["random"] = Remark("warning", message)
    lab.randomness = "unrepeatable"
    lab.doubt = UNREPEATABLE if rerun else "A second run on the same prices failed or timed out."


EXPERIMENT = Experiment(
    "a second run", lambda lab: lab.budget.is_thorough and not lab.has_fault_in_code, _run
)
