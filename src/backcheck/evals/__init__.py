"""Everything that talks to a model, through Inspect."""

# ruff: noqa: E402
from backcheck.runs import require_extra

require_extra("eval", "Calling a model")

from backcheck.evals._driver import Driver
from backcheck.evals._judges import judge_named
from backcheck.evals._mining import Mine
from backcheck.evals._models import Models

__all__ = ["Driver", "Mine", "Models", "judge_named"]
