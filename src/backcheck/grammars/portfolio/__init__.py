"""This grammar draws rule books for a fund of several stocks. Start reading at `_rules.py`."""
