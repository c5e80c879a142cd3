"""What it takes to repeat a run, and to read its figures."""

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
    """For a million tokens."""

    input: _PerMillion
    output: _PerMillion


class RunInfo(BaseModel):
    name: Text
    judge: str | None
    turns: int
    epochs: int
    settings: dict[str, JsonValue]
    versions: dict[str, str]
    prices: dict[str, Price] = {}
    sent: list[Sent] = []
    """What the requests carried; `settings` has what was asked for."""

    @field_validator("settings")
    @classmethod
    def _hide_seed(cls, settings: dict[str, JsonValue]) -> dict[str, JsonValue]:
        """Replace the seed with its hash, since reports are published and a seed gives every answer."""
        return settings | {"seed": public_seed(settings["seed"])} if "seed" in settings else settings

    def cost(self, model: str | None, usage: Usage) -> float | None:
        # A price for a model holds at any settings.
        price = self.prices.get(model or "") or self.prices.get(
            re.sub(r"(?s)@[A-Za-z][\w-]*=.*", "", model or "")
        )
        return (
            (usage.input_tokens * price.input + usage.output_tokens * price.output) / 1e6 if price else None
        )


def versions() -> dict[str, str]:
    names = ("backtrader", "inspect-ai", "numpy", "pandas")  # Inspect comes with an extra.
    packages = {name: each.version for name in names for each in islice(distributions(name=name), 1)}
    return {"backcheck": __version__, "python": platform.python_version(), **packages}
