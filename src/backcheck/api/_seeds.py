"""Lets a command resume with the seed that it started with."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from backcheck.options import SeedOptions
from backcheck.storage import stored_settings

_Options = TypeVar("_Options", bound=SeedOptions)


def with_stored_seed(options: _Options, folder: Path) -> _Options:
    """Return `options` with the seed that is stored in `folder`, if any, unless the caller chose a seed.

    Each user has a different default seed, so the default would be wrong for work that somebody else began.
    """
    stored_seed = stored_settings(folder).get("seed")
    if "seed" in options.given or not isinstance(stored_seed, int):
        return options
    return replace(options, seed=stored_seed)
