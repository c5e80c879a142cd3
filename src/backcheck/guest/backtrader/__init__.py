"""Runs a Backtrader strategy class, and records its orders and fills for the host to check."""
