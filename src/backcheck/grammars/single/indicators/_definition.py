"""Defines `Definition`, which holds all that the grammar knows about one kind of indicator.

As in Backtrader, a line is one output series of an indicator. A mutant is a copy of a strategy with one
deliberate mistake, such as the wrong kind of smoothing.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

Floats: TypeAlias = npt.NDArray[np.float64]
Integers: TypeAlias = npt.NDArray[np.int64]


class Data(NamedTuple):
    """The bars and the settings from which NumPy computes an indicator."""

    open: Floats
    high: Floats
    low: Floats
    close: Floats
    volume: Floats
    minutes: Integers
    """Each bar's timestamp, in minutes since 1970."""
    inputs: Sequence[Floats] = ()
    """The series that the indicator is computed on."""
    width: float = 0
    uses_other_convention: bool = False

    @property
    def input(self) -> Floats:
        return self.inputs[0]


class Line(NamedTuple):
    """One output series of an indicator."""

    attribute: str = ""
    """The code that selects the line in Backtrader, such as ".top"."""
    word: str = ""
    """The word that replaces `{line}` in the indicator's names."""
    opposite: str | None = None
    """The line to use instead when a long rule is mirrored into a short rule."""
    ignores: tuple[int | str, ...] = ()
    """The parameters that do not affect this line: the positions of periods, or "width"."""
    is_directional: bool = True
    """False if this line has no direction, although the indicator has."""


class Convention(NamedTuple):
    """One way of computing an indicator in Backtrader."""

    source: str
    """The Backtrader expression that builds the indicator."""
    mutation: str | None = None
    """The name of the mutation that switches to this convention, or None if no mutant uses it."""
    helper_code: str = ""
    """A class or function that `source` needs."""


@dataclass(frozen=True, kw_only=True)
class Definition:
    """Everything that the grammar knows about one kind of indicator.

    Code and words are templates. `{0}`, `{1}` and `{2}` stand for the periods, `{width}` for the width, and
    `{input}`, `{input2}` and `{input3}` for the inputs. In words, `{line}` is the line's word, `{bar}` is the
    writer's word for a bar, and `{period}` is a higher timeframe's bar, such as "week".
    """

    period_count: int = 1
    """The number of period parameters that it takes."""
    counts_minutes: bool = False
    """True if its period is a number of minutes, and not of bars."""
    input_counts: tuple[int, ...] = (0,)
    """The numbers of inputs that it accepts."""
    default_input: str = "close"
    """The price that it is computed on if it is given no input."""
    first_bar: Callable[..., int] = lambda period: period
    """Takes the periods, and returns the bar (counted from 1) for which Backtrader waits to start."""
    is_by_session: bool = False
    """True if it starts afresh with each session, so that a market must not begin in mid-session."""
    values: Callable[..., Floats | Sequence[Floats]]
    """Takes the `Data` and the periods, and returns each line, with NaN where it has no value."""
    source: str
    """The Backtrader expression that builds it."""
    helper_code: str = ""
    """A class that `source` needs."""
    other_convention: Convention | None = None
    """A second common way to compute it, such as another starting value or smoothing."""
    on_timeframe: Convention | None = None
    """An expression for its value on `bars`, a list of higher-timeframe bars, if it can be put on one."""
    lines: Mapping[str, Line] = field(default_factory=lambda: {"main": Line()})
    names: Sequence[str]
    """Its names in prose, of which a description uses one."""
    symbols: Sequence[str]
    """Its names in notes and pseudo-code."""
    previous: str | None = None
    """A special name for the value one bar ago, such as "the previous bar's close"."""
    explanation: Sequence[str] = ()
    """Other wordings of one definition. Each is complete by itself."""
    is_percent: bool = False
    """True if its values are percentages."""
    is_oscillator: bool = False
    """True if its values span 100 points, as from 0 to 100."""
    level_step: float = 1
    """The amount by which a mutant moves a threshold on an oscillator."""
    centre: float = 0
    """The neutral value, about which a threshold is mirrored for the short side."""
    is_directional: bool = True
    """True if a long rule's "above" becomes "below" in the short rule. False for volume and volatility."""
    opposite: str | None = None
    """The indicator to use instead when a long rule is mirrored into a short rule: "low" for "high"."""
    mistaken_for: str | None = None
    """The similar indicator that a mutant uses by mistake."""

    @property
    def is_builtin(self) -> bool:
        """Return whether it is a plain price, or one of Backtrader's own indicators."""
        return self.source.startswith("bt.ind.") or self.source.removeprefix("self.data.") in Data._fields


OPTIONAL_INPUT = (0, 1)
"""The `input_counts` of an indicator that can be computed on any series in place of a price."""


def band_lines() -> dict[str, Line]:
    """Return the lines of a channel around an average."""
    return {
        "main": Line(".mid", "middle", ignores=(1, "width")),
        "upper": Line(".top", "upper", opposite="lower"),
        "lower": Line(".bot", "lower", opposite="upper"),
    }
