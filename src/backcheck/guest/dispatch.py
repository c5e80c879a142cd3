"""The entry point inside the sandbox: reads a request, calls its handler and encodes the reply.

A handler is a module with a `run` function. A request is a pickle of the handler's module name and the
arguments for `run`. Unpickling is safe because only the host, the Backcheck process outside the sandbox,
writes requests. A reply is JSON. The host validates each reply, because untrusted code may have tampered with
it.
"""

import base64
import json
import numbers
import pickle
import sys

import numpy as np


def answer(request: bytes) -> bytes:
    """Return the handler's reply to `request`.

    The worker process from which this run was forked has already imported the handler's module.
    """
    module, arguments = pickle.loads(request)
    reply = sys.modules[module].run(*arguments)
    return json.dumps(reply, default=_encode).encode()


def _encode(value: object) -> str | float | None:
    """Encode bytes and NumPy's numbers. Any other value becomes null, which the host then refuses."""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return float(value) if isinstance(value, numbers.Real | np.bool_) else None
