"""Makes a run repeatable, even where its code asks the system for fresh entropy."""

import os
import random
from typing import Any

import numpy as np
from numpy.random import bit_generator

_unpatched_seed = random.Random.seed


def fix_randomness(seed: int) -> None:
    """Seed Python's and NumPy's global generators.

    A generator that is later created without a seed, such as `np.random.default_rng()`, gets a seed that is
    derived from `seed`. The bytes of `os.urandom` are derived from it too.
    """
    seed_rng = random.Random(seed + 2**32)  # The offset keeps this stream apart from the global generator's.

    def seeded(self: random.Random, a: Any = None, version: int = 2) -> None:
        _unpatched_seed(self, seed_rng.getrandbits(64) if a is None else a, version)

    random.Random.seed = seeded  # type: ignore[method-assign]
    random.seed = random._inst.seed
    os.urandom = random._urandom = seed_rng.randbytes  # type: ignore[attr-defined]
    bit_generator.randbits = seed_rng.getrandbits  # type: ignore[attr-defined]
    random.seed(seed)
    np.random.seed(seed)
