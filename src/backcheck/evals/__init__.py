"""Everything that talks to a model, through Inspect."""

from backcheck.evals._agent import Agent
from backcheck.evals._budget import TokenBudget
from backcheck.evals._codegen_suite import CodegenSuite
from backcheck.evals._concordance_suite import ConcordanceSuite
from backcheck.evals._judge_suite import JudgeSuite
from backcheck.evals._judges import judge_named
from backcheck.evals._mining import Mine
from backcheck.evals._models import Caller, Sampling
from backcheck.evals._quiz_suite import QuizSuite
from backcheck.evals._run import Plan, Suite, run_suites

__all__ = [
    "Agent",
    "Caller",
    "CodegenSuite",
    "ConcordanceSuite",
    "JudgeSuite",
    "Mine",
    "Plan",
    "QuizSuite",
    "Sampling",
    "Suite",
    "TokenBudget",
    "judge_named",
    "run_suites",
]
