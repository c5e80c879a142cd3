"""Let the results of one script share its reruns, so that five results do not cost five audits.

A target says where a script keeps one of its results. A panel holds the bars of all assets on one timeline.
The experiments of each result run in turn, and several of them use the very same altered panels.
"""

from collections.abc import Hashable, Sequence

from backcheck.engine import Result, WholeScript
from backcheck.guest.script.survey import Target
from backcheck.market import Panel


class SharedRuns:
    """The reruns of a script. A run on the real prices, or on one of `panels`, is made only once."""

    def __init__(self, script: WholeScript, targets: Sequence[Target]) -> None:
        self.script, self.targets = script, targets
        self.panels: dict[Hashable, Panel] | None = {} if len(targets) > 1 else None
        """The altered panels that every result will ask for, by name. None if there is just one result."""
        self._unclaimed: dict[tuple[Panel, int, int], Result | None] = {}
        """The results that have not been asked for yet, by panel, seed and index of the target."""

    def fetch(self, panel: Panel, seed: int, index: int) -> Result | None:
        """Return one result of the script on a panel. Asking for the same result again makes a new run."""
        if (panel, seed, index) in self._unclaimed:
            return self._unclaimed.pop((panel, seed, index))
        is_shared = self.panels is not None and panel in [self.script.panel, *self.panels.values()]
        # A run ends as soon as its targets exist, so it is given no more of them than will be asked for.
        own, *later_results = self.script.fetch(
            panel, self.targets[index:] if is_shared else [self.targets[index]], seed
        )
        for later, result in enumerate(later_results, index + 1):
            self._unclaimed[panel, seed, later] = result
        return own
