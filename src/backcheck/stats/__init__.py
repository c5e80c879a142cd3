"""Statistics: rates with their intervals, comparisons between entrants, and tests of a Sharpe ratio."""
