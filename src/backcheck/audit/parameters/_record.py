"""Defines the record of a typed-in parameter, which is a numeric constant that shapes the positions."""

from dataclasses import dataclass, field

from pydantic import BaseModel

from backcheck.storage import Text


class Neighbour(BaseModel):
    """Another value of a parameter, and the Sharpe ratio that the strategy has with it."""

    value: int | float
    sharpe: float


class Parameter(BaseModel):
    """A typed-in parameter, and how the strategy does when that one number is moved."""

    name: Text
    """Its variable, option or key, or else the expression that it stands in, such as `rolling(20)`."""
    file: Text | None
    """The file that holds it, relative to the project's root."""
    line: int
    value: int | float
    sharpe: float
    """The Sharpe ratio with the chosen value."""
    neighbours: list[Neighbour]
    rank: int
    """The place of the chosen value among itself and its neighbours, by Sharpe ratio. The best is 1."""
    is_lone_peak: bool
    """True if it ranks first, and the strategy beats all its neighbours together by more than chance."""


@dataclass(frozen=True)
class Neighbourhoods:
    """The parameters of one result."""

    parameters: list[Parameter] = field(default_factory=list)
    unmoved: list[str] = field(default_factory=list)
    """The names of the constants that the runs did not cover, or with which the strategy failed."""
