"""Faster replacements for parts of Backtrader, which give the same results to the last bit.

Other code in the sandbox imports nothing from here. The package exists only for speed.
"""
