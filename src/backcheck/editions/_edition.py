"""Lists the editions with their sizes, and says which options of `eval` can stand beside one."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path

from backcheck.editions._files import FrozenItems, read_items
from backcheck.errors import InputError
from backcheck.options import EvalOptions, as_names
from backcheck.storage import digest

# These options choose the items or their bars. So does the seed, which has no fixed default.
_ITEM_OPTIONS = (
    *("tasks", "questions", "limit", "level"),
    *("data", "start", "end", "adjusted", "timezone", "date_order"),
)
# A run's seed also gives the models' sampling seeds and the guesses of the quiz's baselines.
_RUN_SEED = 0


@dataclass(frozen=True)
class Edition:
    """An edition is the first `counts[family]` items of each family's file in `folder`."""

    name: str
    folder: Path
    market_seed: int
    """The seed of the simulated assets of concordance. The other families' items name their own markets."""
    counts: Mapping[str, int]

    def items(self, family: str) -> FrozenItems:
        return read_items(self.folder, family).first(self.counts[family])

    @cached_property
    def hash(self) -> str:
        """The hash of all the edition's items, which a report shows and a lab can cite."""
        return digest({family: [count, self.items(family)] for family, count in self.counts.items()})

    def includes(self, edition: "Edition") -> bool:
        """Return whether this edition has every item of `edition`."""
        has_as_many = all(self.counts.get(family, 0) >= count for family, count in edition.counts.items())
        return self.folder == edition.folder and has_as_many

    def check_options(self, options: EvalOptions) -> None:
        """Raise `InputError` if a user's options name an agent, or would change the edition's items."""
        if options.agent_cmd is not None:
            raise InputError(
                f"The edition {self.name} is public, so an agent could look its answers up. Run the agent "
                "without --edition and in a folder of its own, where it gets private items."
            )
        defaults = {field.name: field.default for field in fields(options)}
        changed = [name for name in _ITEM_OPTIONS if getattr(options, name) != defaults[name]]
        if "seed" in options.given and options.seed != _RUN_SEED:
            changed.append("seed")
        if changed:
            flags = " and ".join(f"--{name.replace('_', '-')}" for name in changed)
            advice = " --model-limit asks the models only the first items." if "limit" in changed else ""
            raise InputError(
                f"The edition {self.name} is a fixed set of items, which {flags} would change. Leave that "
                f"out, or run without --edition in a folder of its own.{advice}"
            )
        for family in as_names(options.suites):
            if family not in self.counts:
                raise InputError(
                    f"The edition {self.name} has no family named {family!r:.40}. "
                    f"Choose from: {', '.join(self.counts)}."
                )

    def run_options(self, options: EvalOptions) -> EvalOptions:
        """Return the options of a run of this edition, whose seed is the same for every user."""
        return replace(options, edition=self.name, seed=_RUN_SEED)


# A released edition never changes. New items need a new folder and new names.
_FULL = Edition(
    name="full",
    folder=Path(__file__).with_name("2026"),
    market_seed=2026_12_31,
    counts={"quiz": 300, "codegen": 100, "portfolio": 30, "research": 25, "concordance": 16, "judge": 60},
)
_SMALL = replace(
    _FULL,
    name="small",
    counts={"quiz": 30, "codegen": 10, "portfolio": 10, "research": 5, "concordance": 8, "judge": 12},
)
EDITIONS = {edition.name: edition for edition in (_SMALL, _FULL)}


def edition_named(name: str) -> Edition:
    """Return the edition `name`. Raises `InputError` if there is none."""
    if edition := EDITIONS.get(str(name).strip().lower()):
        return edition
    raise InputError(f"There is no edition named {name!r:.40}. Choose from: {', '.join(EDITIONS)}.")
