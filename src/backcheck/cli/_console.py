"""Shows progress and warnings on standard error, and keeps printed text safe for a terminal."""

import json
import logging
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
# When standard error is not a terminal, progress is printed as lines, at most this often.
_SECONDS_BETWEEN_LINES = 10
# Work that ends sooner than this needs no progress display.
_SECONDS_BEFORE_PROGRESS = 5


def printable(text: str) -> str:
    """Return `text` without the control characters that a terminal would act on."""
    return _CONTROL_CHARACTERS.sub(" ", text)


def say(text: str) -> None:
    """Print a message to standard error."""
    print(printable(text), file=sys.stderr, flush=True)


def print_built(name: str, records: list[dict[str, Any]], metadata: dict[str, Any] | None) -> None:
    """Print the records as JSON Lines or, if there is `metadata`, as part of a single JSON object.

    The single object has the keys of `metadata`. Any records are added to it as a list under the key `name`.
    """
    if metadata:
        records = [metadata | {name: records} if records else metadata]
    for record in records:
        print(json.dumps(record))


class _WarningPrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def show_warnings() -> Iterator[None]:
    """Print Backcheck's logged warnings while the block runs."""
    logger = logging.getLogger("backcheck")
    handler = _WarningPrinter(logging.WARNING)
    logger.addHandler(handler)
    logger.propagate = False  # Inspect puts a handler of its own on the root logger.
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = True


@contextmanager
def show_progress() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a progress callback, which draws progress bars on a terminal and otherwise prints lines."""
    try:
        with _progress_bars() if sys.stderr.isatty() else _progress_lines() as show:
            yield show
    except KeyboardInterrupt:
        say("Interrupted. With -o, finished work is kept, and the same command resumes.")
        raise


@contextmanager
def progress_if_slow() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a progress callback that stays silent for the first few seconds."""
    start = time.monotonic()
    with _progress_bars() if sys.stderr.isatty() else _progress_lines() as show:
        yield (
            lambda *progress: show(*progress) if time.monotonic() - start > _SECONDS_BEFORE_PROGRESS else None
        )


@contextmanager
def _progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    from rich import progress
    from rich.console import Console

    label_column = progress.TextColumn("{task.description}", markup=False)
    columns = (
        label_column,
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("left:"),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bars:
        bar_by_label: dict[str, progress.TaskID] = {}

        def show(label: str, done: int, total: int) -> None:
            if label not in bar_by_label:
                bar_by_label[label] = bars.add_task(printable(label), total=total)
            bars.update(bar_by_label[label], completed=done, total=total)

        yield show


@contextmanager
def _progress_lines() -> Iterator[Callable[[str, int, int], None]]:
    last_shown_at: dict[str, float] = {}
    first_report: dict[str, tuple[float, int]] = {}

    def show(label: str, done: int, total: int) -> None:
        now = time.monotonic()
        started, done_at_start = first_report.setdefault(label, (now, done))
        if (
            label not in last_shown_at
            or done == total
            or now - last_shown_at[label] >= _SECONDS_BETWEEN_LINES
        ):
            last_shown_at[label] = now
            time_left = ""
            if done_at_start < done < total:
                seconds = round((now - started) / (done - done_at_start) * (total - done))
                time_left = f", about {timedelta(seconds=seconds)} left"
            say(f"{label}: {done}/{total}{time_left}")

    yield show
