"""Helpers with which `guest/whole_script.py` watches a user's script and collects its numeric series.

This code may run in the user's own Python, from 3.10 on, so it needs only NumPy and pandas.
"""
