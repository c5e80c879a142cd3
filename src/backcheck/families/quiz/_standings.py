"""Defines what a report says about each entrant of a quiz, and about the gain from tools.

An entrant is one model or baseline, with its settings, in one run. Its standing is its row in the report.
"""

from pydantic import BaseModel

from backcheck.benchmark import Mode, Standing
from backcheck.stats.rates import Rate


class QuizStanding(Standing):
    """One entrant's row in the quiz's report."""

    mode: Mode
    right: int
    wrong: int
    unparsed: int
    cut_off: int
    """The number of replies that stopped at the token limit."""
    accuracy: Rate | None
    """The fraction of scored questions answered right. An unparsed reply counts as not right."""
    accuracy_by_epoch: list[float]
    """The accuracy in each repeat of the whole quiz, which Backtrader-Bench calls a run."""
    by: dict[str, dict[str, Rate]]
    """The accuracy by difficulty, template and strategy, as in `by["difficulty"]["easy"]`."""
    is_leak_check: bool
    """True if the entrant never saw the bars.

    Its accuracy then shows whether the questions leak, and says nothing about its skill.
    """
    beats_chance: bool
    programs_run: int


class ToolGain(BaseModel):
    """A model's accuracy with tools minus its accuracy without, on the questions that it tried both ways."""

    with_tools: str
    without_tools: str
    """`with_tools` and `without_tools` are the labels of the two entrants that are compared."""
    difference: Rate
    wins: int
    """The number of questions on which the model did better with tools. `losses` counts the reverse."""
    losses: int
    p_value: float
