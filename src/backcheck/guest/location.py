"""Finds the file and line of the audited code to which a stack frame or an error belongs."""

import traceback
from types import FrameType
from typing import NamedTuple

from backcheck.guest.request import STRATEGY_FILE

MAIN_FILE = ""
"""The `Location.file` of the audited code's main file. That file has no name if the code came as text."""


class Location(NamedTuple):
    """A file and a line in it."""

    file: str
    """`MAIN_FILE`, or the path of an imported module from the project's root."""
    line: int


# Maps the `co_filename` of each audited file to its `Location.file`.
_audited_files = {STRATEGY_FILE: MAIN_FILE}


def register_module(path: str, file: str) -> None:
    """Treat the module at `path` in the sandbox as audited code, under the name `file`."""
    _audited_files[path] = file


def audited_file(frame: FrameType) -> str | None:
    """Return the audited file that `frame` is running, or None if the frame belongs to a library."""
    return _audited_files.get(frame.f_code.co_filename)


def calling_location(frame: FrameType | None) -> Location | None:
    """Return the innermost location in audited code, among `frame` and its callers."""
    while frame is not None:
        if (file := audited_file(frame)) is not None:
            return Location(file, frame.f_lineno) if frame.f_lineno else None
        frame = frame.f_back
    return None


def error_location(error: BaseException) -> Location | None:
    """Return the innermost location in audited code at which `error` was raised."""
    if isinstance(error, SyntaxError) and error.filename in _audited_files and error.lineno:
        # Such code never ran, so it has no frame.
        return Location(_audited_files[error.filename], error.lineno)
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if (file := audited_file(frame)) is not None:
            return Location(file, line) if line else None
    return None
