"""Keeps the user's private seed, the default random seed for generating tasks and questions.

Anyone who knows a seed can regenerate the tasks and their solutions, so the default must not be a public
number. The private seed is drawn once for each user, so that the user's runs get the same tasks and can be
compared.
"""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from backcheck.errors import InputError

# Enough bits to defeat a brute-force search, while a seed still fits a signed 64-bit integer.
_SEED_BITS = 63


def private_seed() -> int:
    """Return the user's private seed, drawing it on first use."""
    from backcheck.storage import private_folder

    path = private_folder() / "seed"
    try:
        if not path.exists():
            _create_seed_file(path)
        return int(path.read_bytes())
    except OSError as error:
        raise InputError(
            f"Cannot use your private seed in {path}: {error.strerror}. Give --seed, or set BACKCHECK_CONFIG "
            "to a folder that you can write to."
        ) from None
    except ValueError:
        raise InputError(
            f"{path} should hold your private seed, a whole number. Restore it, or delete it to "
            "draw a new one."
        ) from None


def _create_seed_file(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:  # Only its owner can read this file.
        print(secrets.randbits(_SEED_BITS), file=draft, flush=True)
        # Unlike a rename, a hard link fails if the file exists. So if two commands race, the first seed wins.
        with suppress(FileExistsError):
            os.link(draft.name, path)


def derived_seed(purpose: str) -> int:
    """Return a hash of the private seed and `purpose`.

    Use it for an output that shows its own seed. Publishing that output then does not reveal the private
    seed.
    """
    from backcheck.storage import digest

    return int(digest([purpose, private_seed()]), 16) % (1 << _SEED_BITS)
