"""What one run may use, and the ways in which it can be stopped."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

MEGABYTE = 2**20
MESSAGE_BYTES = 512
"""Every message to a worker is padded to this, so that a read never runs on into the next."""

Stop: TypeAlias = Literal["time", "memory", "disk", "output", "threads", "result_size", "crash", "exit"]
"""Why a run gave no result: a limit, a fatal signal (`crash`), or the code ending the process."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """`seconds` bounds CPU time and sleep together. `memory_bytes` is on top of the warm worker's."""

    seconds: float = 120
    memory_bytes: int = 2048 * MEGABYTE
    disk_bytes: int = 64 * MEGABYTE
    files: int = 256
    output_bytes: int = 16 * MEGABYTE
    result_bytes: int = 64 * MEGABYTE
    threads: int = 32
    wall_seconds: float | None = None

    @property
    def patience(self) -> float:
        """The wall time after which a run that is still within `seconds` is given up, through no fault."""
        return self.wall_seconds or 10 * self.seconds + 60
