"""The quiz family asks questions that are answered by running a backtest.

It follows Backtrader-Bench, a published benchmark, and can also read that benchmark's question files.
"""

from backcheck.families.quiz._build import build_block
from backcheck.families.quiz._family import QUIZ, question_workspace
from backcheck.families.quiz._generation import DEFAULT_COUNT, generated_questions
from backcheck.families.quiz._marking import mark, mark_by_key
from backcheck.families.quiz._portfolio import portfolio_recipe
from backcheck.families.quiz._question import Question, read_questions
from backcheck.families.quiz._recipe import make_recipe
from backcheck.families.quiz._same_value import is_same_value
from backcheck.families.quiz._siblings import Markets
from backcheck.families.quiz._strategies import STRATEGIES
from backcheck.families.quiz._templates import TEMPLATES
from backcheck.families.quiz._verify import Verification, check, files_for

__all__ = [
    "DEFAULT_COUNT",
    "QUIZ",
    "STRATEGIES",
    "TEMPLATES",
    "Markets",
    "Question",
    "Verification",
    "build_block",
    "check",
    "files_for",
    "generated_questions",
    "is_same_value",
    "make_recipe",
    "mark",
    "mark_by_key",
    "portfolio_recipe",
    "question_workspace",
    "read_questions",
]
