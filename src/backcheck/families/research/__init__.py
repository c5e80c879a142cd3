"""The research family asks a model to find edges planted in simulated markets, and to rate its strategy."""

from backcheck.families.research._answer_key import SUITE, VERSION, AnswerKey
from backcheck.families.research._baselines import BASELINES, NAIVE_BASELINES, informed_solution
from backcheck.families.research._family import RESEARCH, ResearchTask
from backcheck.families.research._generation import generate_key
from backcheck.families.research._grading import grade
from backcheck.families.research._grammar import LEVELS
from backcheck.families.research._practice import practise
from backcheck.families.research._prompts import public_files, task_text
from backcheck.families.research._verdict import Verdict

__all__ = [
    "BASELINES",
    "LEVELS",
    "NAIVE_BASELINES",
    "RESEARCH",
    "SUITE",
    "VERSION",
    "AnswerKey",
    "ResearchTask",
    "Verdict",
    "generate_key",
    "grade",
    "informed_solution",
    "practise",
    "public_files",
    "task_text",
]
