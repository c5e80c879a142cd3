"""The guest's one entry point: read a request from the host, call its handler and encode the reply.

A request is a pickle of a handler's name and its arguments. Only the host writes one, so it is trusted.
A reply is JSON, which the host validates, because untrusted code has run before it is written.
"""

import json
import numbers
import pickle
import pkgutil

import numpy as np


def answer(request: bytes) -> bytes:
    """Return the handler's reply to `request`, as JSON."""
    handler, arguments = pickle.loads(request)
    reply = pkgutil.resolve_name(handler)(*arguments)
    if isinstance(reply, bytes):
        return reply
    return json.dumps(reply, default=_encode).encode()


def _encode(value: object) -> float | None:
    """Convert NumPy's numbers. Any other value becomes null, so that the host refuses the reply."""
    return float(value) if isinstance(value, numbers.Real | np.bool_) else None
