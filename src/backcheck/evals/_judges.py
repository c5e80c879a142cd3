"""An Inspect model as the plain `Judge` function that lower layers are handed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from anyio.from_thread import start_blocking_portal
from inspect_ai.model import ChatMessageUser

from backcheck.evals._budget import TokenBudget
from backcheck.evals._models import Caller, Sampling, open_model
from backcheck.replies import Judge


@contextmanager
def judge_named(name: str, sampling: Sampling) -> Iterator[Judge]:
    """A judge that any thread can call while the block runs."""
    caller = Caller(open_model(name, sampling.for_judge()), TokenBudget(), name)
    with start_blocking_portal() as portal:
        yield lambda prompt: portal.call(partial(caller.ask, [ChatMessageUser(content=prompt)])).text
        portal.call(caller.model.api.aclose)
