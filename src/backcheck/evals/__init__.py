"""Everything that talks to a model, through Inspect."""

from backcheck.evals._judges import judge_named
from backcheck.evals._models import Sampling
from backcheck.evals._run import Evaluation, Plan

__all__ = ["Evaluation", "Plan", "Sampling", "judge_named"]
