"""Mines new quiz questions: a model writes them, as in the second pipeline of Backtrader-Bench.

The generator model writes each question with a verifier, a program that computes its answer. A solver model
then tries the question. The question is kept if the solver fails without tools and succeeds with them. This
package holds the steps that call no model, and `backcheck.evals` runs those steps and calls the models.
"""

from backcheck.families.quiz._verifier import VerifierError
from backcheck.families.quiz.mining._candidate import Candidate, Trial
from backcheck.families.quiz.mining._filters import is_too_easy, near_duplicate, right_answers_needed
from backcheck.families.quiz.mining._folder import read_sentences, write_outputs
from backcheck.families.quiz.mining._generator import generator_prompt, read_blocks
from backcheck.families.quiz.mining._options import BARS, make_question
from backcheck.families.quiz.mining._topics import least_covered_topic
from backcheck.families.quiz.mining._variants import find_variants

__all__ = [
    "BARS",
    "Candidate",
    "Trial",
    "VerifierError",
    "find_variants",
    "generator_prompt",
    "is_too_easy",
    "least_covered_topic",
    "make_question",
    "near_duplicate",
    "read_blocks",
    "read_sentences",
    "right_answers_needed",
    "write_outputs",
]
