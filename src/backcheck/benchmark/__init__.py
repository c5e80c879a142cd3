"""Defines the interface of a family, which is one kind of benchmark item, such as `codegen` or `quiz`.

The rest of Backcheck uses a family only through this interface. The subpackage `fills` grades the families
whose answers are backtested and compared, fill by fill, with the right trades.
"""

from backcheck.benchmark._answer_code import extract_answer_code
from backcheck.benchmark._attempts import (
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
from backcheck.benchmark._building import build_family_tasks, build_once, refuse_lost_items
from backcheck.benchmark._corpus_files import SOURCE_PREFIX, StoredRow, corpus_path, read_split, rows_to_ask
from backcheck.benchmark._entrants import (
    MAX_UNSCORED_SHARE,
    Entrant,
    Standing,
    entrants,
    grouped,
    is_named_by,
    short_label,
)
from backcheck.benchmark._family import Context, Family, Grading, Suite
from backcheck.benchmark._registry import (
    family_as,
    family_named,
    family_names,
    register,
)
from backcheck.benchmark._results import Mode, Result, Step
from backcheck.benchmark._scoring import (
    as_list,
    completion_text,
    family_of_source,
    is_our_source,
    process_grading,
    score_completion,
    workspace_engine,
)
from backcheck.benchmark._section import Chart, Section
from backcheck.benchmark._table import Cell, Heading, Line, Table, one_line
from backcheck.benchmark._task_family import TaskFamily, family_of
from backcheck.benchmark._task_files import load_tasks
from backcheck.benchmark._task_hooks import REFERENCE
from backcheck.benchmark._task_results import TaskResult, TaskStanding, Turn
from backcheck.benchmark._task_suite import tasks_for
from backcheck.benchmark._tasks import Response, Task, TaskId, tasks_hash
from backcheck.benchmark._tools import CODE_ARGUMENT, INSTALLED, MAX_ROUNDS, TOOLS, Tools, ToolState
from backcheck.benchmark._training import CorpusSettings, Row, Score, Trainable, validate_weights
from backcheck.benchmark._verdict import Verdict

__all__ = [
    "CODE_ARGUMENT",
    "INSTALLED",
    "MAX_ROUNDS",
    "MAX_UNSCORED_SHARE",
    "REFERENCE",
    "SOURCE_PREFIX",
    "TOOLS",
    "Ask",
    "Attempt",
    "Cell",
    "Chart",
    "Context",
    "CorpusSettings",
    "Entrant",
    "Family",
    "Grading",
    "Heading",
    "Item",
    "Judge",
    "Line",
    "Message",
    "Mode",
    "Prompt",
    "Reply",
    "Response",
    "Result",
    "Row",
    "Score",
    "Section",
    "Standing",
    "Step",
    "StoredRow",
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
    "as_list",
    "build_family_tasks",
    "build_once",
    "completion_text",
    "corpus_path",
    "entrants",
    "extract_answer_code",
    "family_as",
    "family_named",
    "family_names",
    "family_of",
    "family_of_source",
    "grouped",
    "is_named_by",
    "is_our_source",
    "load_tasks",
    "one_line",
    "process_grading",
    "read_split",
    "refuse_lost_items",
    "register",
    "rows_to_ask",
    "score_completion",
    "seed_for",
    "short_label",
    "tasks_for",
    "tasks_hash",
    "validate_weights",
    "workspace_engine",
]
