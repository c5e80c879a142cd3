"""This grammar generates rule books: the rules by which a fund ranks, weights and trades several stocks.

Start reading at `_rules.py`.
"""
