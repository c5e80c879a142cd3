"""Serves prices to a script, through files and yfinance."""
