"""Code, answers and verdicts out of a model's text, and the judge that lower layers are handed."""

from backcheck.replies._answer import final_choice, final_value
from backcheck.replies._code import code_blocks, extract_code, extract_prose, fenced
from backcheck.replies._judge import Judge, opinion_in
from backcheck.replies._magics import without_magics
from backcheck.replies._python import MAX_CODE_CHARACTERS, parse_python, unbound_names, without_prose
from backcheck.replies._reasoning import MAX_REPLY_CHARACTERS, without_reasoning

__all__ = [
    "MAX_CODE_CHARACTERS",
    "MAX_REPLY_CHARACTERS",
    "Judge",
    "code_blocks",
    "extract_code",
    "extract_prose",
    "fenced",
    "final_choice",
    "final_value",
    "opinion_in",
    "parse_python",
    "unbound_names",
    "without_magics",
    "without_prose",
    "without_reasoning",
]
