"""Calls language models and agents on benchmark items. This is the only package that imports Inspect AI."""

# ruff: noqa: E402
from backcheck.storage import require_extra

require_extra("eval", "Calling a model")

from backcheck.evals._driver import Driver
from backcheck.evals._logs import read_log
from backcheck.evals._mining import Mine
from backcheck.evals._models import Models
from backcheck.evals._record import fixed_settings, parse_prices, run_info

__all__ = ["Driver", "Mine", "Models", "fixed_settings", "parse_prices", "read_log", "run_info"]
