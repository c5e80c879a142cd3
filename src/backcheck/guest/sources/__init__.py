"""Serves prices to a user's script inside the sandbox, through files and a stand-in for yfinance."""
