"""Passes inputs through the host's door and the guest's writers, in the test's own process."""

import numpy as np

from backcheck.guest.sources._inputs import _edit_workbook
from backcheck.guest.sources._pickles import describe_pickle, edit_pickle
from backcheck.market import Panel, Register


class Door:
    """Admits files, given by name and content, and gives them back as a run on some panel would get them."""

    def __init__(self, files, **options):
        self.register = Register()
        for name, content in files.items():
            self.register.admit(name, content, name, **options)
            if ".pkl" in name:
                self.register.decode_pickle(name, describe_pickle(content))
        self.panel = Panel(tuple(self.register.settle()), series=tuple(self.register.series))
        self.keys = list(files)

    def walked(self):
        """Return the panel with each asset's prices multiplied by a random walk of its own."""
        rng = np.random.default_rng(0)
        walks = [np.exp(np.cumsum(rng.normal(0, 0.01, len(asset.bars)))) for asset in self.panel.assets]
        return self.panel.altered([np.column_stack([*[walk] * 4, np.full(len(walk), 2)]) for walk in walks])

    def content(self, name, panel):
        content = self.register.content(name, panel, self.register.asset)
        if isinstance(content, bytes):
            return content
        return (edit_pickle if content.format == "pickle" else _edit_workbook)(content.content, content.edits)

    def reread(self, panel):
        return Door({name: self.content(name, panel) for name in self.keys})

    def untested(self, code=""):
        return self.register.untested(self.keys, code)
