"""Faster replacements for parts of Backtrader, which give the same results to the last bit.

The rest of the guest imports nothing from here, so deleting this package would change no result.
"""
