"""All the code that runs inside the sandbox.

It may run in a user's own Python, from 3.10 on, where Backcheck's dependencies are not installed.
"""
