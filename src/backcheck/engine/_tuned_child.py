"""The sandbox's handler for tuned runs."""

from functools import partial

from backcheck.engine import _child
from backcheck.engine._shortcuts import install_shortcuts

install_shortcuts()

run = partial(_child.run, tuned=True)
