"""Defines the resources that one sandboxed run may use, and the reasons for which it can be stopped."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

MEGABYTE = 2**20
MESSAGE_BYTES = 512
"""The fixed size of a message to a worker, the process that forks the runs.

Each message is padded to this size, so that one read never takes in part of the next message.
"""

MAX_OPEN_FILES = 1024
"""No run may have more, since `select` cannot watch a higher descriptor."""
PR_SET_PDEATHSIG = 1
FORK_FLAGS = 0x8000 | 17
"""The flags with which a template calls clone(2): CLONE_PARENT and SIGCHLD. The copy shares no memory."""

Start: TypeAlias = Literal["afresh", "as_template", "from_template"]
"""How a process starts: as an ordinary run, as the template for later runs, or as a copy of the template."""
Stop: TypeAlias = Literal["time", "memory", "disk", "output", "threads", "result_size", "crash", "exit"]
"""Why a run gave no result: it exceeded a limit, got a fatal signal (`crash`), or exited (`exit`)."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The most that one run may use of each resource."""

    seconds: float = 120
    """CPU time plus sleep. Time spent waiting for a core does not count."""
    memory_bytes: int = 2048 * MEGABYTE
    """The memory that the run may use on top of what it inherits from its worker."""
    disk_bytes: int = 64 * MEGABYTE
    files: int = 256
    """How many files and folders the run may keep in its temporary folder."""
    open_files: int = 64
    output_bytes: int = 16 * MEGABYTE
    result_bytes: int = 64 * MEGABYTE
    threads: int = 32
    may_ask: bool = False
    """Whether the run may put questions to the host. Waiting for an answer does not count as sleep."""
    wall_seconds: float | None = None
    """The limit on wall time. If it is None, `max_wall_seconds` derives a limit from `seconds`."""

    @property
    def max_wall_seconds(self) -> float:
        """The limit on wall time. A run that reaches it before using up `seconds` was starved of CPU."""
        return self.wall_seconds or 10 * self.seconds + 60
