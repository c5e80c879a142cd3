"""An Inspect model as the plain `Judge` function that lower layers are handed."""

from collections.abc import Iterator
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal

from backcheck.evals._models import Models
from backcheck.options import CallOptions
from backcheck.replies import Judge


@contextmanager
def judge_named(name: str, max_retries: int) -> Iterator[Judge]:
    """A judge that any thread can call while the block runs."""
    caller = Models(CallOptions(max_retries=max_retries)).caller(name, as_judge=True)
    with start_blocking_portal() as portal:
        yield lambda prompt: portal.call(caller.ask, prompt).text
        portal.call(caller.model.api.aclose)
