"""This package computes rates with their intervals, ranks of entrants, and tests of a Sharpe ratio."""
