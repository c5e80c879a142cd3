"""Lets a command resume with the seed that it started with."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from backcheck.options import SeedOptions
from backcheck.storage import stored_settings

_Options = TypeVar("_Options", bound=SeedOptions)


def with_stored_seed(options: _Options, folder: Path) -> _Options:
    """Return `options` with the seed of the work in `folder`, unless the caller chose a seed.

    The work may have begun on another machine or under another user, with another default seed.
    """
    stored_seed = stored_settings(folder).get("seed")
    if "seed" in options.given or not isinstance(stored_seed, int):
        return options
    return replace(options, seed=stored_seed)
