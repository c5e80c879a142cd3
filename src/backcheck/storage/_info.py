"""Defines the description of a run that its report shows: settings, versions and prices."""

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
    """How a run was made. It is the entry in `runs` of `summary.json`."""

    name: Text
    judge: str | None
    turns: int
    epochs: int
    settings: dict[str, JsonValue]
    versions: dict[str, str]
    prices: dict[str, Price] = {}
    sent: list[Sent] = []
    """The settings that the requests really carried. `settings` has those that the user asked for."""

    @field_validator("settings")
    @classmethod
    def _hide_seed(cls, settings: dict[str, JsonValue]) -> dict[str, JsonValue]:
        """Replace the seed with its hash, since reports are published and a seed gives every answer."""
        return settings | {"seed": public_seed(settings["seed"])} if "seed" in settings else settings

    def cost(self, model: str | None, usage: Usage) -> float | None:
        """Return the cost of a model's usage, or None if no price was given."""
        name = model or ""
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
