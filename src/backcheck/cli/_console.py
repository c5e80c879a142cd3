"""Progress and warnings, on standard error."""

import json
import logging
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_SECONDS_BETWEEN_LINES, _SECONDS_IN_SILENCE = 10, 5


def plain(text: str) -> str:
    """`text` with no character that a terminal would act on."""
    return _CONTROL.sub(" ", text)


def say(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def print_built(name: str, records: list[dict[str, Any]], facts: dict[str, Any] | None) -> None:
    """A line for each record or, given `facts`, one object that holds them under `name`."""
    for each in [facts | ({name: records} if records else {})] if facts else records:
        print(json.dumps(each))


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def warnings_shown() -> Iterator[None]:
    logger, handler = logging.getLogger("backcheck"), _Warnings(logging.WARNING)
    logger.addHandler(handler)
    logger.propagate = False  # Inspect puts a handler of its own on the root logger.
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = True


@contextmanager
def progress_shown() -> Iterator[Callable[[str, int, int], None]]:
    """Bars on a terminal, and otherwise a line now and then."""
    try:
        with _bars() if sys.stderr.isatty() else _lines() as show:
            yield show
    except KeyboardInterrupt:
        say("Interrupted. With -o, finished work is kept, and the same command resumes.")
        raise


@contextmanager
def progress_if_slow() -> Iterator[Callable[[str, int, int], None]]:
    """Nothing, for work that is over within seconds."""
    start = time.monotonic()
    with _bars() if sys.stderr.isatty() else _lines() as show:
        yield lambda *progress: show(*progress) if time.monotonic() - start > _SECONDS_IN_SILENCE else None


@contextmanager
def _bars() -> Iterator[Callable[[str, int, int], None]]:
    from rich import progress
    from rich.console import Console

    label_column = progress.TextColumn("{task.description}", markup=False)
    columns = (
        label_column,
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bars:
        rows: dict[str, progress.TaskID] = {}

        def show(label: str, done: int, total: int) -> None:
            if label not in rows:
                rows[label] = bars.add_task(plain(label), total=total)
            bars.update(rows[label], completed=done)

        yield show


@contextmanager
def _lines() -> Iterator[Callable[[str, int, int], None]]:
    last_shown: dict[str, float] = {}

    def show(label: str, done: int, total: int) -> None:
        now = time.monotonic()
        if label not in last_shown or done == total or now - last_shown[label] >= _SECONDS_BETWEEN_LINES:
            last_shown[label] = now
            say(f"{label}: {done}/{total}")

    yield show
