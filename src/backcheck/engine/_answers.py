"""Answers the questions that a script asks during its runs, and records the answers for later runs.

A survey, which runs on the real prices, may ask for anything. A later run gets the recorded answers, so that
nothing is fetched or read twice and every run has the same inputs.
"""

import hashlib
import pickle
import threading
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from backcheck.engine._project import Project
from backcheck.engine._serving import Serving
from backcheck.engine._workers import PICKLE_PROTOCOL
from backcheck.engine.http import UnrecordedError, Web
from backcheck.errors import InputError
from backcheck.guest.tables import Input
from backcheck.market import Panel, UnservedError

_MAX_NAME_LENGTH = 16_384
"""This is above the longest path, and the longest URL that web servers accept."""
_MAX_RECORDED_ANSWERS = 100_000
_MAX_REMARKS = 20
_MAX_SHORT_BYTES = 1000
"""A run gets all the recorded answers that are this short at once, since it may open hundreds of files."""
_GIT_LFS_POINTER = b"version https://git-lfs"
_HEADER = TypeAdapter(tuple[bool, str, Annotated[str, Field(max_length=_MAX_NAME_LENGTH)]])
_LOOKUPS_IN_PROJECT = ("entry", "names", "module")
"""These kinds of question add no input, so any run may ask them."""
_LOOKUPS_OF_PRICES = ("check", "folder")


class Answers:
    """The host's end of the channel to one script. Several runs may ask at once."""

    def __init__(self, serving: Serving, project: Project, web: Web) -> None:
        self.modules: dict[str, str] = {}
        """The text of each module that a run has imported, by its path from the root."""
        self.refusals: dict[str, str] = {}
        """For each price file that the script opened and could not be given, the reason."""
        self.remarks: list[str] = []
        """Sentences for the user from the surveys, about what the script asked for and did not get."""
        self._project = project
        self._serving = serving
        self._web = web
        self._recorded: dict[bytes, bytes] = {}
        self._lock = threading.Lock()

    def reply(self, question: bytes, panel: Panel | None, *, is_shared: bool = False) -> bytes:
        """Return the pickled answer to a question of a run on `panel`, which is None for a survey.

        `is_shared` is true for the work that several runs share, which must see no run's prices.

        Raises:
            UnservedError: if a survey asks for something that cannot be served.
            UnrecordedError: if any other run asks for a new input.
        """
        # A question may hold a whole table.
        key = question if len(question) < _MAX_SHORT_BYTES else hashlib.sha256(question).digest()
        if key in self._recorded:
            return self._recorded[key]
        header, _, payload = question.partition(b"\n")
        try:
            is_altered, kind, name = _HEADER.validate_json(header)
        except ValidationError:
            raise UnservedError("The script asks for a name that is too long, or is not text.") from None
        if kind == "recorded":
            with self._lock:
                short = {
                    key: answer for key, answer in self._recorded.items() if len(answer) < _MAX_SHORT_BYTES
                }
            return pickle.dumps(short, PICKLE_PROTOCOL)
        if is_altered and is_shared:
            raise UnrecordedError
        if is_altered and kind == "http":
            return pickle.dumps(self._web.answer(name, panel), PICKLE_PROTOCOL)
        if is_altered:
            return pickle.dumps(self._serving.altered(panel, kind, name), PICKLE_PROTOCOL)
        if panel is not None and kind in (*_LOOKUPS_OF_PRICES, "remark"):
            # On other prices, a script may give its output files other names, or lack something else.
            return pickle.dumps(_nothing(kind), PICKLE_PROTOCOL)
        if panel is not None and kind not in _LOOKUPS_IN_PROJECT:
            raise UnrecordedError
        with self._lock:
            if len(self._recorded) >= _MAX_RECORDED_ANSWERS:
                raise UnservedError(
                    f"The script asks for more than the limit of {_MAX_RECORDED_ANSWERS:,} files and pages."
                )
            if key not in self._recorded:
                answer = self._answer(kind, name, payload)
                self._recorded[key] = pickle.dumps(answer, PICKLE_PROTOCOL)
            return self._recorded[key]

    def _answer(self, kind: str, name: str, payload: bytes) -> object:
        if kind == "remark":
            if len(self.remarks) < _MAX_REMARKS:
                self.remarks.append(name)
            return None
        if kind == "entry":
            return self._project.describe(name)
        if kind == "names":
            return self._project.names(name)
        if kind == "module":
            source = self._project.source(name)
            self.modules.update([source] if source else [])
            return source
        if kind in ("file", *_LOOKUPS_OF_PRICES) and self._project.hides(name):
            return _nothing(kind)
        try:
            answer = self._serving.answer(kind, name, payload)
        except InputError as error:
            if kind != "file":
                raise
            # The script finds no such file. It may be ready for that, as when it looks for its cache.
            self.refusals[name] = str(error)
            return _nothing(kind)
        if isinstance(answer, Input) and (answer.content or b"").startswith(_GIT_LFS_POINTER):
            self._answer("remark", f"{name} is only a pointer of Git LFS. `git lfs pull` gets the file.", b"")
        return answer


def _nothing(kind: str) -> object:
    return [] if kind == "folder" else None
