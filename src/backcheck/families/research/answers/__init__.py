"""Holds the research baselines that fit something to the bars, and the reference answer.

A baseline is an answer that needs no language model. Answers run in a sandbox that cannot import Backcheck,
so `_baselines.py` concatenates each answer's source with the source of the modules that it imports.
"""
