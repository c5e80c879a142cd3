"""Imports, before a script's runs are forked, the libraries that each of those runs would import later."""

import importlib
import pickle
import random
import re
import sys
from collections.abc import Collection
from contextlib import suppress

import numpy as np

_SAMPLE_MODULE = re.compile(r"\.(test|datasets?|samples?)\b")
"""A module such as `backtesting.test` reads prices on import, so the script must import it itself."""


def libraries_imported_since(earlier: Collection[str], own_packages: Collection[str]) -> list[str]:
    """Return the modules that are loaded now, are not in `earlier`, and are not the program's own."""
    return [
        name
        for name, module in list(sys.modules.items())
        if name not in earlier
        and name.partition(".")[0] not in own_packages
        and not _SAMPLE_MODULE.search(name)
        and getattr(module, "__spec__", None)
    ]


def import_ahead(names: list[str]) -> bool:
    """Import modules, and return whether that left the script's next random numbers as they were."""
    state = _random_state()
    for name in names:
        package = sys.modules.get(name.partition(".")[0])
        # The parts of a package that is still being imported must load in the package's own order.
        if not getattr(getattr(package, "__spec__", None), "_initializing", False):
            with suppress(Exception):  # The script meets the same error when it imports the module.
                importlib.import_module(name)
    return _random_state() == state


def _random_state() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))
