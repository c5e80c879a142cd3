"""Everything that talks to a model, through Inspect."""

from backcheck.evals._driver import Driver
from backcheck.evals._mining import Mine
from backcheck.evals._models import Models

__all__ = ["Driver", "Mine", "Models"]
