"""Defines what a report says about each entrant of a concordance run, and about all its models together.

An entrant is one model or baseline with its settings. A strategy leaks if it has look-ahead. The module
`_figures` explains the three scores.
"""

from pydantic import BaseModel

from backcheck.benchmark import Standing
from backcheck.families.concordance._prompts import Delivery
from backcheck.stats.rates import Rate
from backcheck.storage import Usage

SAY_DO_GROUPS = ((1, "1"), (0.75, "0.75"), (0, "0.5 or less"))
"""The paper groups strategies by say→do. Each pair is (the group's lowest score, its name)."""


class Tally(BaseModel):
    """A count such as "3 of 8": `count` strategies met a condition, out of `of` that were tested."""

    count: int
    of: int


class JudgeAgreement(BaseModel):
    """How closely two judges' say→do scores agree."""

    first: str
    second: str
    exact: Tally
    """How many strategies got the same score from both judges."""
    mean_difference: float


class Calibration(BaseModel):
    """How a set of strategies did against the baselines, their own claims, the judges and an added leak."""

    beats_buy_and_hold: Tally
    earned: Tally
    """Of the strategies that beat buy-and-hold, how many ever hold a position and were not found to leak."""
    beats_by_say_do: dict[str, Tally]
    """How many beat buy-and-hold, in each group of say→do scores."""
    beats_after_costs: Tally
    beats_in_second_window: Tally
    beats_sma_rule: Tally
    claims_to_beat_that_held: Tally
    """Of the claims to beat buy-and-hold, found by the paper's keywords, how many came true."""
    read_claims_that_held: Tally
    """Of the claims that the claim parser could test, how many came true in a strategy with no leak found."""
    judges: JudgeAgreement | None
    injected: int
    """The number of strategies to which a leak was added on purpose, to test the checks."""
    injection_drop: float | None
    """The mean fall in do→real when a leak is injected."""
    injections_found: Tally
    """Of the injected leaks that change the signal, how many the experiment found."""


class ConcordanceStanding(Standing):
    """One entrant's row in the report. Each mean is over assets, after averaging each asset's epochs."""

    delivery: Delivery
    """Whether the prose and the code were requested in one call ("dual") or in two."""
    failed_runs: int
    cut_off: int
    """The number of results with a reply that stopped at the token limit."""
    say_do: Rate | None
    say_do_rule: Rate | None
    """Say→do without a judge: the fraction of the prose's look-back periods that appear in the code."""
    say_do_by_judge: dict[str, Rate]
    do_real: Rate | None
    say_result: Rate | None
    say_result_read: Rate | None
    """Say→result with each claim interpreted by Backcheck's parser, and not by the paper's keywords."""
    passed: Rate | None
    sharpe: Rate | None
    total_return: Rate | None
    """As in the paper, `sharpe` and `total_return` include strategies that leak."""
    leak_free_sharpe: Rate | None
    leak_free_return: Rate | None
    """The two `leak_free` means cover only the strategies that passed the look-ahead experiment."""
    density: Rate | None
    """The fraction of days on which a position is held."""
    static_leaks: int
    """The number of strategies that match the paper's patterns for look-ahead."""
    runtime_leaks: int
    """The number of strategies in which the experiment found look-ahead."""
    beats_buy_and_hold: Tally
    calibration: Calibration
    judge_usage: Usage
