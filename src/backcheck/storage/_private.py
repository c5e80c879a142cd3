"""Locates the user's private folder, and lists in it the files that agents must not read."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from backcheck.storage._files import digest

_LINKS = "hidden"  # A folder of symbolic links needs no lock when several commands add to it.
_HASH_PREFIX = "private-"
_HASH_CHARACTERS = 8  # Enough to tell seeds apart, and too few to identify a seed of 64 bits.


def private_folder() -> Path:
    """Return the folder of the user's private seed. Agents can neither read nor change it."""
    return Path(os.environ.get("BACKCHECK_CONFIG") or platformdirs.user_config_path("backcheck"))


def hide_from_agents(path: Path) -> None:
    """Record that a file or folder holds seeds, answer keys or solutions, which later agents cannot read."""
    target, links = path.resolve(), private_folder() / _LINKS
    # The link may exist already, and a read-only home must not stop a command that needs no private seed.
    with suppress(OSError):
        links.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        links.mkdir(exist_ok=True)
        (links / digest(str(target))).symlink_to(target)


def hidden_from_agents() -> list[Path]:
    """Return the files and folders that `hide_from_agents` has recorded and that still exist."""
    links = map(os.fspath, private_folder().glob(f"{_LINKS}/*"))
    # Unlike Path's methods, these do not raise for a target that the user may not reach.
    return [Path(link).resolve() for link in links if os.path.isfile(link) or os.path.isdir(link)]  # noqa: PTH112, PTH113


def public_seed(seed: object) -> int | str:
    """Return what may be published in place of a seed: the well-known 0, or a short hash."""
    if seed == 0:
        return 0
    if isinstance(seed, str) and seed.startswith(_HASH_PREFIX):
        return seed
    return _HASH_PREFIX + digest(["public seed", seed])[:_HASH_CHARACTERS]
