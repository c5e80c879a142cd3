"""Generates strategy-coding tasks, and grades an answer by comparing its fills with the right ones.

A family of such tasks subclasses `FillsFamily`.
"""

from backcheck.benchmark.fills._answer_key import AnswerKey
from backcheck.benchmark.fills._family import IDLE_STRATEGY, FillsFamily
from backcheck.benchmark.fills._grader import Markets
from backcheck.benchmark.fills._judging import judge_prompt, with_judgement
from backcheck.benchmark.fills._stages import after_compiling, after_lookahead_check, after_runs

__all__ = [
    "IDLE_STRATEGY",
    "AnswerKey",
    "FillsFamily",
    "Markets",
    "after_compiling",
    "after_lookahead_check",
    "after_runs",
    "judge_prompt",
    "with_judgement",
]
