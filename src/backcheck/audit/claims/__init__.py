"""Reads a claimed edge from prose, and checks it against a backtest."""
