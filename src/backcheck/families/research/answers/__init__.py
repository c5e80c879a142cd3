"""Holds the research baselines that fit something to the bars, and the reference answer.

A baseline is an answer that needs no language model. Answers run in a sandbox that cannot import Backcheck,
so `_baselines.py` joins the source text of each with that of the modules it imports, and submits the result.
"""
