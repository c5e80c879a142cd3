"""The kinds of benchmark item, and the one interface by which the rest of Backcheck knows them."""

from backcheck.families._answer_code import answer_code
from backcheck.families._attempts import (
    Ask,
    Attempt,
    Item,
    Judge,
    Message,
    Prompt,
    Reply,
    Work,
    Workspace,
    seed_for,
)
from backcheck.families._building import built_tasks
from backcheck.families._entrants import Comparison, Entrant, Standing, compared, entrants, grouped, percent
from backcheck.families._family import Context, Family, Grading, Suite
from backcheck.families._ranking import ranking
from backcheck.families._registry import (
    default_families,
    family_as,
    family_named,
    family_names,
    family_of,
    load_tasks,
    register,
)
from backcheck.families._results import Mode, Result, Step
from backcheck.families._scoring import (
    as_list,
    family_of_source,
    grading_here,
    is_our_source,
    scored,
    scripts_here,
    text_of,
)
from backcheck.families._section import Section, Table
from backcheck.families._statistics import Rate, mean_interval, rate
from backcheck.families._task_family import REFERENCE, TaskFamily
from backcheck.families._task_figures import TEMPLATES, TaskStanding
from backcheck.families._task_results import TaskResult, Turn
from backcheck.families._tasks import Response, Task, TaskId, tasks_hash
from backcheck.families._tools import CODE_ARGUMENT, INSTALLED, MAX_ROUNDS, TOOLS, Tools, ToolState
from backcheck.families._training import CorpusSettings, Row, Score, Trainable, checked_weights
from backcheck.families._verdict import Verdict

__all__ = [
    "CODE_ARGUMENT",
    "INSTALLED",
    "MAX_ROUNDS",
    "REFERENCE",
    "TEMPLATES",
    "TOOLS",
    "Ask",
    "Attempt",
    "Comparison",
    "Context",
    "CorpusSettings",
    "Entrant",
    "Family",
    "Grading",
    "Item",
    "Judge",
    "Message",
    "Mode",
    "Prompt",
    "Rate",
    "Reply",
    "Response",
    "Result",
    "Row",
    "Score",
    "Section",
    "Standing",
    "Step",
    "Suite",
    "Table",
    "Task",
    "TaskFamily",
    "TaskId",
    "TaskResult",
    "TaskStanding",
    "ToolState",
    "Tools",
    "Trainable",
    "Turn",
    "Verdict",
    "Work",
    "Workspace",
    "answer_code",
    "as_list",
    "built_tasks",
    "checked_weights",
    "compared",
    "default_families",
    "entrants",
    "family_as",
    "family_named",
    "family_names",
    "family_of",
    "family_of_source",
    "grading_here",
    "grouped",
    "is_our_source",
    "load_tasks",
    "mean_interval",
    "percent",
    "ranking",
    "rate",
    "register",
    "scored",
    "scripts_here",
    "seed_for",
    "tasks_hash",
    "text_of",
]
