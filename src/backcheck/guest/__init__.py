"""All the code that runs inside the sandbox, beside the untrusted code that it watches.

The guest may run in a user's own Python, from 3.10 on, where Backcheck's dependencies are not installed.
So it imports nothing of the host, and the host trusts nothing that it reports.
"""
