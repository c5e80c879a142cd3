"""Validates the notes that `guest/notes.py` takes during a run, from which a fault's location is found."""

from typing import Annotated, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

_Short = Annotated[str, Field(max_length=600)]


class Note(NamedTuple):
    line: Annotated[int, Field(ge=1, lt=2**20)]
    name: _Short
    fingerprint: _Short
    is_dated: bool


class Notes(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    values: list[Note] = []
    branches: list[int] = []
