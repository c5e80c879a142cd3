"""What a caller gives as `judge`, as the function that lower layers are handed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from backcheck.errors import UnscoredError
from backcheck.replies import Judge


@contextmanager
def as_judge(judge: str | Callable[[str], str] | None, *, max_retries: int = 4) -> Iterator[Judge | None]:
    if isinstance(judge, str):
        from backcheck.evals import judge_named

        with judge_named(judge, max_retries) as named:
            yield named
    else:
        yield partial(_guarded, judge) if judge else None


def _guarded(judge: Callable[[str], str], prompt: str) -> str:
    try:
        return str(judge(prompt))
    except Exception as error:  # noqa: BLE001 - the caller's own function; its fault is not the answer's.
        raise UnscoredError(f"the judge raised {type(error).__name__}: {error}") from None
