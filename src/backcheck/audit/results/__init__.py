"""Finds a script's result: the equity curve, among all its series, that reproduces what the script prints.

The sandbox only lists the script's series and the numbers that it printed. This package ranks the series.
Later runs fetch the best series by its `Reference`, which says which variable holds it.
"""

from backcheck.audit.results._matching import Match
from backcheck.audit.results._payments import find_payments
from backcheck.audit.results._printed import Printed, PrintedFigure
from backcheck.audit.results._ranking import Ranking, rank
from backcheck.audit.results._search import search_result

__all__ = ["Match", "Printed", "PrintedFigure", "Ranking", "find_payments", "rank", "search_result"]
