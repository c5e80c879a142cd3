"""Keep Backcheck's own books for a result: recover its positions, and account for what they earn."""

from backcheck.audit.books._books import Books, Trading
from backcheck.audit.books._keeping import keep_books

__all__ = ["Books", "Trading", "keep_books"]
