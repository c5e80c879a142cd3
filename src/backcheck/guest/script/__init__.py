"""Runs a whole script inside the sandbox, serves it prices, and finds its result.

It may run in the user's own Python, from 3.10 on, so it needs only NumPy and pandas.
"""
