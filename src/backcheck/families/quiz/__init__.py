"""Backtrader-Bench's protocol: questions that are answered by running a backtest."""

from backcheck.families.quiz._bars import FILE_NAME
from backcheck.families.quiz._baselines import BASELINES, baseline_results
from backcheck.families.quiz._build import Recipe, build_block
from backcheck.families.quiz._fields import is_same_value
from backcheck.families.quiz._generation import DEFAULT_COUNT, generated_questions
from backcheck.families.quiz._marking import is_right, mark
from backcheck.families.quiz._question import VERSION, Question, by_item, read_questions
from backcheck.families.quiz._recipe import CASH, COMMISSION, make_recipe
from backcheck.families.quiz._results import Mode, QuizResult, Step
from backcheck.families.quiz._siblings import Markets
from backcheck.families.quiz._strategies import STRATEGIES
from backcheck.families.quiz._templates import TEMPLATES
from backcheck.families.quiz._verify import Finding, check, files_for

__all__ = [
    "BASELINES",
    "CASH",
    "COMMISSION",
    "DEFAULT_COUNT",
    "FILE_NAME",
    "STRATEGIES",
    "TEMPLATES",
    "VERSION",
    "Finding",
    "Markets",
    "Mode",
    "Question",
    "QuizResult",
    "Recipe",
    "Step",
    "baseline_results",
    "build_block",
    "by_item",
    "check",
    "files_for",
    "generated_questions",
    "is_right",
    "is_same_value",
    "make_recipe",
    "mark",
    "read_questions",
]
