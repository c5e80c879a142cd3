"""Lets real HTTP client libraries run in the sandbox, which has no sockets.

Each request is passed to the host, which decides whether it is answered and how.
"""

from backcheck.guest.http._clients import patch_clients
from backcheck.guest.http._event_loop import patch_event_loop
from backcheck.guest.http._messages import Answer, Response

__all__ = ["Answer", "Response", "patch_clients", "patch_event_loop"]
