"""Runs a whole script inside the sandbox, serves it prices, and collects the series that may be its result.

This code may run in the user's own Python, from 3.10 on, so it needs only NumPy and pandas.
"""
