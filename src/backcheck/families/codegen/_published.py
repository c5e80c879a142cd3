"""This module downloads QuantCode-Bench's 400 tasks from their authors' repository, and caches them.

The tasks are published by Lime under the MIT licence.
"""

import hashlib
from pathlib import Path

from backcheck.errors import InputError
from backcheck.storage import atomic_write, cache_folder

URL = (
    "https://raw.githubusercontent.com/LimexAILab/QuantCode-Bench/"
    "f8bda951addb409a81aa316c00401dbde60774ae/data/benchmark_tasks_multiframe.json"
)
SHA256 = "b197e0271779f332c6808ea40167615e3b90061563544b8bdf3c48237a9f17d3"
_MAX_BYTES = 16 * 2**20


def published_tasks() -> Path:
    """Return the cached file, downloading it first if it is absent or damaged."""
    path = cache_folder("tasks") / "quantcode.json"
    if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == SHA256:
        return path
    content = _download()
    if (checksum := hashlib.sha256(content).hexdigest()) != SHA256:
        raise InputError(
            f"The file at {URL} is not the pinned task set: its SHA-256 is {checksum}, not {SHA256}."
        )
    with atomic_write(path) as file:
        file.write(content.decode())
    return path


def _download() -> bytes:
    import httpx

    content = bytearray()
    try:
        with httpx.stream("GET", URL, follow_redirects=True, timeout=30) as response:
            response.raise_for_status()
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > _MAX_BYTES:
                    break
    except httpx.HTTPError as error:
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(
            f"Cannot download the QuantCode-Bench tasks ({reason}). Fetch {URL} another way, "
            "and pass its path as the tasks."
        ) from None
    return bytes(content)
