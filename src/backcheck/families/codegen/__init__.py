"""QuantCode-Bench's protocol: from an English description to a working Backtrader strategy."""

from backcheck.families.codegen._account import CASH, COMMISSION
from backcheck.families.codegen._baselines import BASELINES
from backcheck.families.codegen._family import CODEGEN
from backcheck.families.codegen._fills import Agreement, NetFills, agreement, first_difference, net_fills
from backcheck.families.codegen._grader import Grader
from backcheck.families.codegen._judging import judge_prompt, with_judgement
from backcheck.families.codegen._prompts import feedback
from backcheck.families.codegen._solutions import reference_solution, wrong_solutions
from backcheck.families.codegen._stages import after_compiling, after_runs
from backcheck.families.codegen._tasks import CodingTask

__all__ = [
    "BASELINES",
    "CASH",
    "CODEGEN",
    "COMMISSION",
    "Agreement",
    "CodingTask",
    "Grader",
    "NetFills",
    "after_compiling",
    "after_runs",
    "agreement",
    "feedback",
    "first_difference",
    "judge_prompt",
    "net_fills",
    "reference_solution",
    "with_judgement",
    "wrong_solutions",
]
