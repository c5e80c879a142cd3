"""Experiments alter the prices, run the strategy again, and compare. `_list.py` names them in order."""
