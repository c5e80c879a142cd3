"""Defines `Printed`: the figures of one result, as the program itself shows them.

A figure is a number that the program printed. It is recorded whether or not it is right.
"""

from typing import Literal, NamedTuple, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from backcheck.guest.location import Location

Metric: TypeAlias = Literal["return", "sharpe", "annual_return", "max_drawdown", "final_value"]


class PrintedFigure(NamedTuple):
    """One printed figure. A return or a drawdown is a fraction, and a drawdown is positive."""

    value: float
    tolerance: float
    """Half a unit of the last printed digit, in the unit of `value`."""
    text: str
    """The whole printed line."""
    label: str
    """The words that label the number, in lower case."""
    location: Location | None
    """The statement that printed it."""


class Printed(BaseModel):
    """What a program prints of one result. A figure that it does not print is None."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    total_return: float | None = Field(None, alias="return")
    sharpe: float | None = None
    annual_return: float | None = None
    max_drawdown: float | None = None
    """The deepest fall from a peak, as a positive fraction."""
    final_value: float | None = None
    """The account's last value, in the program's own money."""
    figures: dict[Metric, PrintedFigure] = Field({}, exclude=True)
    """The same figures with their precision and their place, by JSON key. They are not stored."""

    @classmethod
    def of(cls, figures: dict[Metric, PrintedFigure]) -> Self:
        values = {metric: figure.value for metric, figure in figures.items()}
        return cls.model_validate({**values, "figures": figures})
