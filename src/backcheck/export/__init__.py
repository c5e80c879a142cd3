"""Tasks of any generated family, in other harnesses' formats."""

from backcheck.export._harbor import write_harbor

__all__ = ["write_harbor"]
