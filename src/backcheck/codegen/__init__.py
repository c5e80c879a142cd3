"""QuantCode-Bench's protocol: from an English description to a working Backtrader strategy."""

from backcheck.codegen._baselines import BASELINES
from backcheck.codegen._grader import CASH, COMMISSION, Grader
from backcheck.codegen._judging import judge_prompt, with_judgement
from backcheck.codegen._prompts import SYSTEM_PROMPT, feedback, task_prompt
from backcheck.codegen._results import Result, Turn, Usage
from backcheck.codegen._tasks import Response, Task, load_tasks
from backcheck.codegen._verdict import Verdict

__all__ = [
    "BASELINES",
    "CASH",
    "COMMISSION",
    "SYSTEM_PROMPT",
    "Grader",
    "Response",
    "Result",
    "Task",
    "Turn",
    "Usage",
    "Verdict",
    "feedback",
    "judge_prompt",
    "load_tasks",
    "task_prompt",
    "with_judgement",
]
