"""The family `codegen` follows QuantCode-Bench: a model turns English into a Backtrader strategy."""

from backcheck.families.codegen._baselines import BASELINES
from backcheck.families.codegen._family import CODEGEN
from backcheck.families.codegen._tasks import CodingKey, CodingTask
from backcheck.grammars.single.grammar import CASH, COMMISSION

__all__ = ["BASELINES", "CASH", "CODEGEN", "COMMISSION", "CodingKey", "CodingTask"]
