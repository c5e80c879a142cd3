"""Holds the research baselines that study the bars.

These modules are never imported to be graded. `_baselines.py` joins the text of each with the text of the
modules that it imports, and submits the result as an answer.
"""
