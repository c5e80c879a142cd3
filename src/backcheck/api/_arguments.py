"""Checks that the public functions share."""

import glob
import os
import platform
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TypeAlias

from pydantic import JsonValue

from backcheck._version import __version__
from backcheck.errors import InputError
from backcheck.runs import RunFolder, remove_drafts

PathLike: TypeAlias = str | os.PathLike[str]

MAX_JOBS = 1024


def check_range(name: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise InputError(f"{name} must be from {low:,} to {high:,}, not {value}.")


def check_calls(
    *, max_tokens: int | None, token_budget: int | None, max_retries: int, jobs: int | None
) -> None:
    check_range("max_tokens", max_tokens, 1, 10**7)
    check_range("token_budget", token_budget, 1, 10**15)
    check_range("max_retries", max_retries, 0, 100)
    check_range("jobs", jobs, 1, MAX_JOBS)


def names_in(names: str | Sequence[str] | None) -> list[str]:
    return list(dict.fromkeys([names] if isinstance(names, str) else names or []))


def output_file(output: PathLike, *inputs: object) -> Path:
    """`output` as a path, once it is known to be neither a folder nor one of the inputs."""
    path = Path(output)
    if path.is_dir():
        raise InputError(f"The output {path} is a folder. Name a file.")
    for source in inputs:
        if (
            isinstance(source, str | os.PathLike)
            and path.is_file()
            and Path(source).exists()
            and path.samefile(source)
        ):
            raise InputError(f"The output {path} is also an input, which writing would destroy.")
    return path


@contextmanager
def file_errors_explained() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot use {error.filename or 'a file'}: {error.strerror or error}.") from error


def partial_folder(
    output: Path | None, stack: ExitStack, settings: Mapping[str, JsonValue] | None = None
) -> RunFolder | None:
    """Where unfinished work on the file `output` is kept; None if there is no such file, or it is a pipe."""
    if output is None or (output.exists() and not output.is_file()):
        return None
    folder = stack.enter_context(
        RunFolder(output.with_name(f"{output.name}.partial"), settings=settings or {})
    )
    remove_drafts(output.parent, glob.escape(output.name))
    return folder


def versions() -> dict[str, str]:
    packages = {name: version(name) for name in ("backtrader", "inspect-ai", "numpy", "pandas")}
    return {"backcheck": __version__, "python": platform.python_version(), **packages}
