"""The concordance family follows FIDES: it scores how far a strategy's prose, code and results agree."""

from backcheck.families.concordance._family import CONCORDANCE

__all__ = ["CONCORDANCE"]
