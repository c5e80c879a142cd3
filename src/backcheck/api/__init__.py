"""Holds the public functions, one for each command. They join the lower packages together."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from backcheck.api._audit import audit_file
    from backcheck.api._audits import audit_files
    from backcheck.api._compare import compare, compare_runs
    from backcheck.api._corpus import build_corpus
    from backcheck.api._data import check_data, fetch_data
    from backcheck.api._evaluate import evaluate, run_evaluation
    from backcheck.api._export import export_tasks
    from backcheck.api._grade import grade
    from backcheck.api._mcp import serve_mcp
    from backcheck.api._mining import mine_questions, review_questions
    from backcheck.api._questions import build_questions, verify_questions
    from backcheck.api._tasks import build_tasks
    from backcheck.benchmark import Verdict

__all__ = [
    "Verdict",
    "audit_file",
    "audit_files",
    "build_corpus",
    "build_questions",
    "build_tasks",
    "check_data",
    "compare",
    "compare_runs",
    "evaluate",
    "export_tasks",
    "fetch_data",
    "grade",
    "mine_questions",
    "review_questions",
    "run_evaluation",
    "serve_mcp",
    "verify_questions",
]

# Each name is imported on first use, so that a command loads no other command's code.
_NAMES_BY_MODULE = {
    "backcheck.api._audit": ["audit_file"],
    "backcheck.api._audits": ["audit_files"],
    "backcheck.api._compare": ["compare", "compare_runs"],
    "backcheck.api._corpus": ["build_corpus"],
    "backcheck.api._data": ["check_data", "fetch_data"],
    "backcheck.api._evaluate": ["evaluate", "run_evaluation"],
    "backcheck.api._export": ["export_tasks"],
    "backcheck.api._grade": ["grade"],
    "backcheck.api._mcp": ["serve_mcp"],
    "backcheck.api._mining": ["mine_questions", "review_questions"],
    "backcheck.api._questions": ["build_questions", "verify_questions"],
    "backcheck.api._tasks": ["build_tasks"],
    "backcheck.benchmark": ["Verdict"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'backcheck.api' has no attribute {name!r}")
