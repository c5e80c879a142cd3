"""What a caller gives as `judge`, as the function that lower layers are handed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from anyio.from_thread import start_blocking_portal

from backcheck.errors import UnscoredError
from backcheck.options import CallOptions
from backcheck.replies import Judge


@contextmanager
def as_judge(judge: str | Callable[[str], str] | None, *, max_retries: int = 4) -> Iterator[Judge | None]:
    if isinstance(judge, str):
        from backcheck.evals import Models

        caller = Models(CallOptions(max_retries=max_retries)).caller(judge, as_judge=True)
        with start_blocking_portal() as portal:  # So that any thread can call it.
            yield lambda prompt: portal.call(caller.ask, prompt).text
            portal.call(caller.model.api.aclose)
    else:
        yield partial(_guarded, judge) if judge else None


def _guarded(judge: Callable[[str], str], prompt: str) -> str:
    try:
        return str(judge(prompt))
    except Exception as error:  # noqa: BLE001 - the caller's own function; its fault is not the answer's.
        raise UnscoredError(f"the judge raised {type(error).__name__}: {error}") from None
