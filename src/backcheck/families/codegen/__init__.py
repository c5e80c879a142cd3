"""QuantCode-Bench's protocol: from an English description to a working Backtrader strategy."""

from backcheck.families.codegen._account import CASH, COMMISSION
from backcheck.families.codegen._answer_key import SUITE, VERSION, AnswerKey
from backcheck.families.codegen._baselines import BASELINES
from backcheck.families.codegen._generation import generate_task
from backcheck.families.codegen._grader import Grader
from backcheck.families.codegen._judge_cases import CASES_PER_TASK, JudgeCase, Judgement, judge_cases
from backcheck.families.codegen._judging import judge_prompt, with_judgement
from backcheck.families.codegen._prompts import SYSTEM_PROMPT, feedback, task_prompt
from backcheck.families.codegen._results import Result, Turn
from backcheck.families.codegen._solutions import reference_solution, wrong_solutions
from backcheck.families.codegen._suite import DEFAULT_COUNT, MAX_COUNT, generated_tasks
from backcheck.families.codegen._tasks import Response, Task, load_tasks, tasks_hash
from backcheck.families.codegen._verdict import Verdict

__all__ = [
    "BASELINES",
    "CASES_PER_TASK",
    "CASH",
    "COMMISSION",
    "DEFAULT_COUNT",
    "MAX_COUNT",
    "SUITE",
    "SYSTEM_PROMPT",
    "VERSION",
    "AnswerKey",
    "Grader",
    "JudgeCase",
    "Judgement",
    "Response",
    "Result",
    "Task",
    "Turn",
    "Verdict",
    "feedback",
    "generate_task",
    "generated_tasks",
    "judge_cases",
    "judge_prompt",
    "load_tasks",
    "reference_solution",
    "task_prompt",
    "tasks_hash",
    "with_judgement",
    "wrong_solutions",
]
