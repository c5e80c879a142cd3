"""Keeps a command from overwriting a file that the user may still need.

Without `--force`, a command replaces a file only if the file is an earlier version of the same output. The
test looks only at the file's content, so it also works for a file that was copied from another machine.
"""

import glob
import html
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, JsonValue

from backcheck.errors import InputError
from backcheck.options import PathLike
from backcheck.storage import Record, RunFolder, read_records, remove_drafts

_PAGE_TITLE = re.compile(rb"\A<!doctype html>.*?<title>Backcheck: (.*?)</title>", re.DOTALL)
# How much of an HTML file is searched for the title. Backcheck puts the title near the top.
_TITLE_BYTES = 2**16


class _Identity(BaseModel):
    """The fields that tell one generated task, question or solution from another, in any release."""

    description: JsonValue = None
    question: JsonValue = None
    answer: JsonValue = None
    task_id: JsonValue = None
    response: JsonValue = None


def output_file(output: PathLike, *inputs: object) -> Path:
    """Return `output` as a path. Raises `InputError` if it is a folder or one of the command's inputs."""
    path = Path(output)
    if path.is_dir():
        raise InputError(f"The output {path} is a folder. Name a file.")
    input_files = (Path(source) for source in inputs if isinstance(source, str | os.PathLike))
    if path.is_file() and any(file.exists() and path.samefile(file) for file in input_files):
        raise InputError(f"The output {path} is also an input, which writing would destroy.")
    return path


def refuse_to_overwrite(path: Path | None, is_earlier_output: Callable[[Path], bool], *, force: bool) -> None:
    """Raise `InputError` if `path` has content and is not an earlier output. `force` skips this check."""
    if force or path is None or not path.is_file() or not path.stat().st_size:
        return
    if not is_earlier_output(path):
        raise InputError(
            f"{path} already exists, and is not an earlier output of this same work. Name another file, or "
            "give --force to replace it."
        )


def is_prefix_of_records(path: Path, records: Iterable[Record], *, is_sample: bool = False) -> bool:
    """Return whether the file's records are a prefix of `records`, so that replacing it loses nothing.

    With `is_sample`, `records` are only the start of the new output. The file may then be longer, and its
    further records are not compared.
    """
    new_identities = (_Identity.model_validate(record.model_dump()) for record in records)
    try:
        old_identities = (identity for _, identity in read_records(path, _Identity))
        # If the new records run out, `next` returns its default: `old` always matches, and None never does.
        return all(old == next(new_identities, old if is_sample else None) for old in old_identities)
    except InputError:
        return False


def page_title(path: Path) -> str | None:
    """Return the title of a page that Backcheck wrote, or None for any other file."""
    with path.open("rb") as file:
        match = _PAGE_TITLE.match(file.read(_TITLE_BYTES))
    return html.unescape(match[1].decode(errors="replace")) if match else None


@contextmanager
def journal_beside(
    output: Path | None,
    settings: Mapping[str, JsonValue] | None = None,
    *,
    is_done: Callable[[], bool] = lambda: True,
) -> Iterator[Path | None]:
    """Yield the path of a journal, a file that saves partial work on `output` so that a command can resume.

    The journal is deleted at the end if `is_done()`. Output to a pipe or to no file has no journal, so None
    is yielded.
    """
    if output is None or (output.exists() and not output.is_file()):
        yield None
        return
    with RunFolder(partial_folder(output), settings=settings or {}) as folder:
        remove_drafts(output.parent, glob.escape(output.name))
        yield folder.journal_file()
        if is_done():
            folder.discard()


def partial_folder(output: Path) -> Path:
    """Return the folder that holds unfinished work on the file `output`."""
    return output.with_name(f"{output.name}.partial")
