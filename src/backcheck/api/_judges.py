"""Turns the `judge` argument, a model's name or a function, into a function from a prompt to a reply.

A judge is a language model that assesses code. If it gives no reply, the answer is left unscored, not failed.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from backcheck.errors import UnscoredError
from backcheck.options import CallOptions
from backcheck.replies import Judge


@contextmanager
def as_judge(judge: str | Callable[[str], str] | None, *, max_retries: int = 4) -> Iterator[Judge | None]:
    """Yield a judge that any thread may call, and that raises `UnscoredError` when it gets no reply."""
    if isinstance(judge, str):
        from anyio.from_thread import start_blocking_portal

        from backcheck.evals import Models

        caller = Models(CallOptions(max_retries=max_retries)).caller(judge, as_judge=True)
        # The portal runs an event loop in its own thread, so that synchronous code can make async calls.
        with start_blocking_portal() as portal:
            yield lambda prompt: portal.call(caller.ask, prompt).text
            portal.call(caller.model.api.aclose)
    else:
        yield partial(_call_users_judge, judge) if judge else None


def _call_users_judge(judge: Callable[[str], str], prompt: str) -> str:
    try:
        return str(judge(prompt))
    except Exception as error:  # noqa: BLE001 - an error in the user's judge must not count against the answer.
        raise UnscoredError(f"the judge raised {type(error).__name__}: {error}") from None
