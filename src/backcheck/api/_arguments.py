"""Checks that the public functions share."""

import glob
import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from pydantic import JsonValue

from backcheck.errors import InputError
from backcheck.options import Options, PathLike
from backcheck.storage import RunFolder, remove_drafts

_Given = ParamSpec("_Given")
_Options = TypeVar("_Options", bound=Options)
_Result = TypeVar("_Result")


def takes(
    kind: Callable[_Given, _Options],
) -> Callable[[Callable[[_Options], _Result]], Callable[_Given, _Result]]:
    """Makes a function of one value public, with that value's fields as its arguments."""

    def decorate(function: Callable[[_Options], _Result]) -> Callable[_Given, _Result]:
        @wraps(function)
        def call(*arguments: _Given.args, **keywords: _Given.kwargs) -> _Result:
            with file_errors_explained():
                return function(kind(*arguments, **keywords))

        returned = function.__annotations__["return"]
        call.__signature__ = inspect.signature(kind).replace(return_annotation=returned)  # type: ignore[attr-defined]
        return call

    return decorate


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


@contextmanager
def journal_beside(
    output: Path | None,
    settings: Mapping[str, JsonValue] | None = None,
    *,
    is_done: Callable[[], bool] = lambda: True,
) -> Iterator[Path | None]:
    """Where unfinished work on the file `output` is kept; None if there is no such file, or it is a pipe."""
    if output is None or (output.exists() and not output.is_file()):
        yield None
        return
    with RunFolder(output.with_name(f"{output.name}.partial"), settings=settings or {}) as folder:
        remove_drafts(output.parent, glob.escape(output.name))
        yield folder.journal_file()
        if is_done():
            folder.discard()
