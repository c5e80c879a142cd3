"""Reads the edge that a strategy's author claims in English, and checks it against a backtest."""

from backcheck.audit.claims._checking import Claim, check_claim, format_metric, with_judges_reading
from backcheck.audit.claims._judging import claim_prompt
from backcheck.audit.claims._reading import MAX_CLAIM_CHARACTERS, find_claim, read_claim

__all__ = [
    "MAX_CLAIM_CHARACTERS",
    "Claim",
    "check_claim",
    "claim_prompt",
    "find_claim",
    "format_metric",
    "read_claim",
    "with_judges_reading",
]
