"""Making a run repeatable, also where its code asks for fresh entropy. Runs in the sandbox."""

import os
import random
from typing import Any

import numpy as np
from numpy.random import bit_generator

_stock_seed = random.Random.seed


def fix_randomness(seed: int) -> None:
    entropy = random.Random(seed + 2**32)

    def seeded(self: random.Random, a: Any = None, version: int = 2) -> None:
        _stock_seed(self, entropy.getrandbits(64) if a is None else a, version)

    random.Random.seed = seeded  # type: ignore[method-assign]
    random.seed = random._inst.seed
    os.urandom = random._urandom = entropy.randbytes  # type: ignore[attr-defined]
    bit_generator.randbits = entropy.getrandbits  # type: ignore[attr-defined]
    random.seed(seed)
    np.random.seed(seed)
