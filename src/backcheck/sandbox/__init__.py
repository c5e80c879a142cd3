"""Run Python under limits, in a fresh confined process each time. Knows nothing of trading."""

from backcheck.sandbox._limits import Limits, Stop
from backcheck.sandbox._pool import Outcome, Sandbox, checked_python

__all__ = ["Limits", "Outcome", "Sandbox", "Stop", "checked_python"]
