"""The concordance family scores how far the prose, code and results of a model's strategy agree.

It follows the protocol of the FIDES paper.
"""

from backcheck.families.concordance._family import CONCORDANCE

__all__ = ["CONCORDANCE"]
