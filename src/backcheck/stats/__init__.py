"""Computes success rates with confidence intervals, rankings of models, and tests of a Sharpe ratio."""
