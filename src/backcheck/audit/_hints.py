"""The former home of the static hints, until its callers have moved."""

from backcheck.audit.blame import Hint, static_hints

__all__ = ["Hint", "static_hints"]
