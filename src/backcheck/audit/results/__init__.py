"""Finds a script's results: the equity curves, among all its series, that the script reports.

The sandbox only lists the script's series and the numbers that it printed. This package shortlists the series
that are printed, plotted or written, and checks how each responds to altered prices. Later runs fetch the
results by their `Reference`, which says where the script keeps each one.
"""

from backcheck.audit.results._attribution import Attributor, name_results
from backcheck.audit.results._behaviour import UNCHECKED, UNDATED
from backcheck.audit.results._holdings import traded_assets
from backcheck.audit.results._matching import Evidence, Match
from backcheck.audit.results._payments import find_payments
from backcheck.audit.results._printed import Metric, Printed, PrintedFigure
from backcheck.audit.results._reruns import Curve, Reruns
from backcheck.audit.results._search import survey_script
from backcheck.audit.results._selection import MAX_RESULTS, Selection, select, select_named
from backcheck.audit.results._shortlist import Shortlist, has_same_total

__all__ = [
    "MAX_RESULTS",
    "UNCHECKED",
    "UNDATED",
    "Attributor",
    "Curve",
    "Evidence",
    "Match",
    "Metric",
    "Printed",
    "PrintedFigure",
    "Reruns",
    "Selection",
    "Shortlist",
    "find_payments",
    "has_same_total",
    "name_results",
    "select",
    "select_named",
    "survey_script",
    "traded_assets",
]
