"""Holds the public functions, one for each command. They join the lower packages together."""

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
