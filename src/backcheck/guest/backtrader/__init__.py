"""Runs a Backtrader strategy class inside the sandbox, and records its orders and fills to be checked."""
