"""Makes a run repeatable, even where its code asks the system for fresh entropy."""

import os
import random
import sys
from types import FrameType
from typing import Any

import numpy as np
from numpy.random import bit_generator

from backcheck.guest.location import audited_file

_unpatched_seed = random.Random.seed


def fix_randomness(seed: int) -> None:
    """Seed Python's and NumPy's global generators.

    A generator that is later created without a seed, such as `np.random.default_rng()`, gets a seed that is
    derived from `seed`. The bytes of `os.urandom` are derived from it too.
    """
    seed_rng = random.Random(seed + 2**32)  # The offset keeps this stream apart from the global generator's.
    import_rng = random.Random(seed + 2**33)

    def stream() -> random.Random:
        # A library may be imported at another moment in another run, which must not change the code's draws.
        return import_rng if _is_importing_library() else seed_rng

    def seeded(self: random.Random, a: Any = None, version: int = 2) -> None:
        _unpatched_seed(self, stream().getrandbits(64) if a is None else a, version)

    random.Random.seed = seeded  # type: ignore[method-assign]
    random.seed = random._inst.seed
    os.urandom = random._urandom = lambda size: stream().randbytes(size)  # type: ignore[attr-defined]
    bit_generator.randbits = lambda count: stream().getrandbits(count)  # type: ignore[attr-defined]
    random.seed(seed)
    np.random.seed(seed)


def _is_importing_library() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and audited_file(frame) is None:
        if frame.f_code.co_name == "<module>":
            return True
        frame = frame.f_back
    return False
