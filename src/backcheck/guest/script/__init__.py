"""Holds the parts with which `guest/whole_script.py` watches a script and collects its series.

This code may run in the user's own Python, from 3.10 on, so it needs only NumPy and pandas.
"""
