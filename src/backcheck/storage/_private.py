"""Keeps seeds and answers secret from agents. An agent is a model under test that can run commands here.

Benchmark tasks are generated from a seed, so whoever knows the seed can regenerate the answers. The user's
own seed is kept in a private folder. That folder also lists the other paths that agents must not read.
"""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from backcheck.storage._files import digest

# The list of hidden paths is a folder of symbolic links, so several commands can add to it without a lock.
_LINKS_FOLDER = "hidden"
_HASH_PREFIX = "private-"
_HASH_CHARACTERS = 8  # 32 bits tell seeds apart, but cannot be reversed to a unique 64-bit seed.


def private_folder() -> Path:
    """Return the folder of the user's private seed. Agents can neither read nor change it."""
    return Path(os.environ.get("BACKCHECK_CONFIG") or platformdirs.user_config_path("backcheck"))


def hide_from_agents(path: Path) -> None:
    """Add a file or folder with seeds or answers to the list of paths that are hidden from agents."""
    target, links = path.resolve(), private_folder() / _LINKS_FOLDER
    # Ignore errors. The link may exist already. Or the home folder may be read-only, which should not stop
    # the command.
    with suppress(OSError):
        links.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        links.mkdir(exist_ok=True)
        (links / digest(str(target))).symlink_to(target)


def hidden_from_agents() -> list[Path]:
    """Return the files and folders that `hide_from_agents` has recorded and that still exist."""
    links = map(os.fspath, private_folder().glob(f"{_LINKS_FOLDER}/*"))
    # Unlike Path's methods, those of os.path do not raise if permission is denied.
    return [Path(link).resolve() for link in links if os.path.isfile(link) or os.path.isdir(link)]  # noqa: PTH112, PTH113


def public_seed(seed: object) -> int | str:
    """Return a short hash to publish in place of a seed.

    The seed 0 is no secret and is returned as it is. So is a value that is already such a hash.
    """
    if seed == 0:
        return 0
    if isinstance(seed, str) and seed.startswith(_HASH_PREFIX):
        return seed
    return _HASH_PREFIX + digest(["public seed", seed])[:_HASH_CHARACTERS]
