"""Treats the sample prices that come with a library, such as `backtesting.test.GOOG`, as an input."""

import linecache
import re
import sys
from pathlib import PurePath
from types import FrameType

from backcheck.guest.location import audited_file
from backcheck.guest.script.job import Requests
from backcheck.guest.sources._inputs import render_file

_SAMPLE = re.compile(r".*/(site|dist)-packages/(?P<name>.+\.(csv|tsv|parquet|feather)(\.(gz|bz2|xz|zip))?)")
_real_open = open


def sample_content(path: str, requests: Requests) -> bytes | None:
    """Return a library's file with this run's prices, or None if it is no sample that the program uses."""
    if (match := _SAMPLE.fullmatch(path)) is None or not _is_wanted(
        PurePath(path).name.partition(".")[0], requests.job.code
    ):
        return None
    try:
        with _real_open(path, "rb") as file:
            content = file.read()
    except OSError:
        return None
    entered = requests.ask("sample", match["name"], content)
    return entered and render_file(entered, requests)


def _is_wanted(stem: str, code: str) -> bool:
    """Return whether the program means to use a sample that is being read.

    A library may read all its samples when it is imported. Then only those that the program names count.
    """
    frame: FrameType | None = sys._getframe()
    is_importing = False
    while frame and audited_file(frame) is None:
        is_importing |= frame.f_code.co_name == "<module>"
        frame = frame.f_back
    importer = "".join(linecache.getlines(frame.f_code.co_filename)) if frame else ""
    return not is_importing or bool(re.search(rf"(?i)\b{re.escape(stem)}\b", code + importer))
