"""Extracts code, prose and JSON verdicts from a model's reply."""

from backcheck.replies._code import (
    align_lines,
    extract_code,
    extract_prose,
    extract_script,
    fenced,
)
from backcheck.replies._json import json_objects
from backcheck.replies._judge import Judge, read_verdict
from backcheck.replies._reasoning import MAX_REPLY_CHARACTERS, without_reasoning

__all__ = [
    "MAX_REPLY_CHARACTERS",
    "Judge",
    "align_lines",
    "extract_code",
    "extract_prose",
    "extract_script",
    "fenced",
    "json_objects",
    "read_verdict",
    "without_reasoning",
]
