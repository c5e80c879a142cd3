"""Finds a script's result: the equity curve, among all its series, that reproduces what the script prints.

The sandbox only surveys the series and the printed figures. They are ranked here, and later runs fetch the
winner by its typed reference.
"""

from backcheck.audit.results._matching import Match
from backcheck.audit.results._payments import find_payments
from backcheck.audit.results._ranking import Ranking, rank
from backcheck.audit.results._search import search_result

__all__ = ["Match", "Ranking", "find_payments", "rank", "search_result"]
