"""Faster replacements for parts of Backtrader. Deleting them would change no result."""
