"""QuantCode-Bench's protocol: from an English description to a working Backtrader strategy."""

from backcheck.codegen._account import CASH, COMMISSION
from backcheck.codegen._answer_key import SUITE, VERSION, AnswerKey
from backcheck.codegen._baselines import BASELINES
from backcheck.codegen._generation import generate_task
from backcheck.codegen._grader import Grader
from backcheck.codegen._judge_cases import CASES_PER_TASK, JudgeCase, Judgement, judge_cases
from backcheck.codegen._judging import judge_prompt, with_judgement
from backcheck.codegen._prompts import SYSTEM_PROMPT, feedback, task_prompt
from backcheck.codegen._results import Result, Turn
from backcheck.codegen._solutions import reference_solution, wrong_solutions
from backcheck.codegen._suite import DEFAULT_COUNT, MAX_COUNT, generated_tasks
from backcheck.codegen._tasks import Response, Task, load_tasks, tasks_hash
from backcheck.codegen._verdict import Verdict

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
