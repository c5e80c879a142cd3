"""The family `judge` measures how reliable a model is as a judge of strategy code.

The model says whether code implements a description, and its opinion is compared with the result of running
the code.
"""

from backcheck.families.judge._cases import judge_cases
from backcheck.families.judge._family import JUDGE

__all__ = ["JUDGE", "judge_cases"]
