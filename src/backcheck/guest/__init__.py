"""The guest: the code that runs inside the sandbox, beside the untrusted code that it watches.

The host is the Backcheck process outside the sandbox. The guest may run in a user's own Python, from 3.10 on,
where Backcheck's dependencies are not installed, so it imports none of the host's modules. Untrusted code can
tamper with the guest, so the host validates all that the guest reports.
"""
