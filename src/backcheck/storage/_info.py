"""Defines what a report says about how models were evaluated: settings, versions and token prices."""

import platform
import re
from importlib.metadata import distributions
from itertools import islice
from typing import Annotated

from pydantic import BaseModel, Field, JsonValue, field_validator

from backcheck._version import __version__
from backcheck.storage._private import public_seed
from backcheck.storage._records import Text
from backcheck.storage._sent import Sent
from backcheck.storage._usage import Usage

_PerMillion = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Price(BaseModel):
    """A model's price for a million tokens of input and of output."""

    input: _PerMillion
    output: _PerMillion


class RunInfo(BaseModel):
    """The settings of one evaluation. It is written as an entry of the list `runs` in `summary.json`."""

    name: Text
    judge: str | None
    """The model that judged the answers, if any."""
    turns: int
    """The maximum number of replies that a model was allowed for one task."""
    epochs: int
    """How many independent attempts each model made at each task."""
    settings: dict[str, JsonValue]
    versions: dict[str, str]
    prices: dict[str, Price] = {}
    sent: list[Sent] = []
    """The settings that were really sent to the providers. `settings` has those that the user asked for."""
    edition: Text | None = None
    """The name of the frozen set of items that the run asked, if any."""
    edition_hash: Text | None = None
    """The hash of all the edition's items, whichever of its families the run asked."""
    item_counts: dict[str, int] = {}
    """The number of items in each family. With `--model-limit`, a model is asked fewer."""
    labels: dict[str, Text] = {}
    """Short names for a report to show, by the name of a model or an entrant."""

    @field_validator("settings")
    @classmethod
    def _hide_seed(cls, settings: dict[str, JsonValue]) -> dict[str, JsonValue]:
        """Replace the seed with its hash, since a published seed would let anyone regenerate the answers."""
        return settings | {"seed": public_seed(settings["seed"])} if "seed" in settings else settings

    def cost(self, model: str | None, usage: Usage) -> float | None:
        """Return the cost of a model's usage, or None if no price was given."""
        name = model or ""
        # A model's name may end in settings, as in "name@temperature=0".
        name_without_settings = re.sub(r"(?s)@[A-Za-z][\w-]*=.*", "", name)
        price = self.prices.get(name) or self.prices.get(name_without_settings)
        if price is None:
            return None
        return (usage.input_tokens * price.input + usage.output_tokens * price.output) / 1e6


def versions() -> dict[str, str]:
    """Return the versions of Backcheck, Python and the installed packages that can change a result."""
    names = ("backtrader", "inspect-ai", "numpy", "pandas")
    packages = {name: package.version for name in names for package in islice(distributions(name=name), 1)}
    return {"backcheck": __version__, "python": platform.python_version(), **packages}
