"""Defines the options of the commands that build tasks, questions and corpora.

Each `option(default, metavar, help)` is both a keyword argument and a command-line flag.
"""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral
from typing import Any

from backcheck.errors import InputError
from backcheck.options._evaluating import Records
from backcheck.options._option import REQUIRED, Names, Options, PathLike, option
from backcheck.options._private_seed import derived_seed
from backcheck.options._shared import (
    MAX_JOBS,
    PRIVATE_SEED_HELP,
    TIMEFRAME_HELP,
    CallOptions,
    FileOptions,
    ForceOptions,
    JobOptions,
    MarketOptions,
    RayOptions,
    SandboxOptions,
    SeedOptions,
    output_option,
)


def _names_option(flag: str, help: str) -> Any:
    return option(None, "NAME", help, spelled=flag)


def _parse_parameters(texts: list[str]) -> dict[str, float]:
    parameters = {}
    for text in ",".join(texts).split(","):
        name, _, value = text.strip().partition("=")
        try:
            parameters[name] = float(value)
        except ValueError:
            raise InputError(f"--param {text} must be NAME=NUMBER, such as pfast=10.") from None
    return parameters


def _parse_levels(texts: list[str]) -> list[int]:
    try:
        return [int(text) for text in ",".join(texts).split(",")]
    except ValueError:
        raise InputError(f"--level takes numbers, such as 1 or 1,1,2, not {','.join(texts)!r:.60}.") from None


@dataclass(frozen=True, kw_only=True)
class TaskOptions(JobOptions, SeedOptions, ForceOptions):
    count: int = option(REQUIRED, "N", "How many tasks.", within=(1, 100_000))
    kind: str = option("codegen", "FAMILY", "The tasks' family: codegen, portfolio or research.")
    level: int | None = option(None, "L", "From 1 to 5.  [default: several in turn]", within=(1, 5))
    output: PathLike | None = output_option(None, "F", "The tasks' file.  [default: standard output]")
    solutions: PathLike | None = option(None, "F", "Write the reference solutions, as responses.")
    mutants: PathLike | None = option(None, "F", "Write answers that are wrong in one clause.")
    mutants_per_task: int = option(3, "N", "The most mutants to write for one task.", within=(1, 1000))


@dataclass(frozen=True)
class ExportOptions(Options):
    tasks: Records = option(REQUIRED, "F", "Tasks that `tasks build` wrote.", spelled="tasks")
    _: KW_ONLY
    format: str = option("harbor", "NAME", "The harness that will run the tasks.")
    graded_reward: bool = option(
        False, None, "Report partial rewards, for training. Harbor then gives no pass@k.  [default: 1 or 0]"
    )
    output: PathLike = output_option(REQUIRED, "DIR", "A new folder, which gets a subfolder for each task.")


@dataclass(frozen=True)
class CorpusOptions(JobOptions, RayOptions, SeedOptions):
    kind: str = option(REQUIRED, "FAMILY", "The rows' family: quiz, codegen, portfolio or research.")
    _: KW_ONLY
    count: int = option(REQUIRED, "N", "Rows in both splits together.", within=(1, 10**7))
    output: PathLike = output_option(REQUIRED, "DIR", "The corpus's folder.")
    level: int | Sequence[int] | None = option(
        None,
        "L",
        "From 1 to 5, or a list that is repeated, such as 1,1,2. The quiz's tiers are 1 to 3.",
        parse=_parse_levels,
    )
    test_share: float = option(0.05, "X", "The fraction of rows in the test split.", within=(0, 1))
    multiple_choice: bool = option(False, None, "Give questions four options, so that a guess earns 0.25.")
    bars: int | None = option(None, "N", "Bars in a question's table.  [default: 40]", within=(20, 1000))
    # A corpus's README shows its seed and may be published, so the default is a hash of the private seed.
    seed: int = option(partial(derived_seed, "corpus"), "S", PRIVATE_SEED_HELP)

    @property
    def levels(self) -> tuple[int, ...] | None:
        """Return `level` as a tuple. Raises `InputError` if a level is not from 1 to 5."""
        if self.level is None:
            return None
        levels: Sequence[Any] = self.level if isinstance(self.level, Sequence) else [self.level]
        if not levels or not all(isinstance(level, Integral) and 1 <= int(level) <= 5 for level in levels):
            raise InputError(f"level must be from 1 to 5, or a list of those, not {self.level!r:.60}.")
        return tuple(int(level) for level in levels)


@dataclass(frozen=True, kw_only=True)
class QuestionOptions(JobOptions, MarketOptions, ForceOptions):
    count: int | None = option(None, "N", "How many questions; the tiers take turns.  [default: 60]")
    output: PathLike | None = output_option(None, "F", "The questions' file.  [default: standard output]")
    symbols: Names = _names_option("--symbol", "Symbols to take from the data.  [default: all]")
    timeframe: str | None = option(None, "T", TIMEFRAME_HELP)
    bars: int | None = option(None, "N", "Bars in a question.  [default: 750, or 40 inline]")
    cash: float = option(50_000.0, "X", "The starting cash.")
    commission: float = option(0.001, "X", "A fraction of each fill's value: 0.001 is 0.1%.")
    tiers: Names = _names_option("--tier", "Only these of easy, medium and hard.")
    templates: Names = _names_option("--template", "Only these templates, such as net_pnl.")
    strategies: Names = _names_option(
        "--strategy", "Only these strategies, such as sma_crossover or sampled_rules."
    )
    parameters: Mapping[str, float] | None = option(
        None,
        "NAME=X",
        "Fix a strategy's parameter, such as pfast=10. The others are drawn at random.",
        spelled="--param",
        parse=_parse_parameters,
    )
    all_templates: bool = option(
        False, None, "Ask every question template about each strategy, not just one."
    )
    named: bool = option(False, None, "Keep the symbol and the dates. Guessable on real bars.")
    inline_bars: bool = option(False, None, "Put a short table of bars in the prompt.")
    free_response: bool = option(False, None, "Ask for the value, with no options.")
    portfolio: bool = option(
        False, None, "Ask about funds of several stocks: turnover, weights, contributions."
    )


@dataclass(frozen=True)
class VerifyOptions(SandboxOptions, FileOptions):
    questions: Records = option(REQUIRED, "F", "Our questions, or Backtrader-Bench's.", spelled="questions")


@dataclass(frozen=True, kw_only=True)
class MiningOptions(SandboxOptions, CallOptions, SeedOptions, FileOptions):
    generator: str = option(REQUIRED, "M", "The model that writes questions and verifiers.")
    solver: str = option(REQUIRED, "M", "The model that tries to answer them, without tools and with.")
    attempts: int = option(
        REQUIRED, "N", "How many questions to ask the generator for, in all.", within=(1, 100_000)
    )
    output: PathLike = output_option(REQUIRED, "DIR", "The run's folder.")
    tool_solver: str | None = option(None, "M", "Another model for the try with tools.")
    trials: int = option(5, "N", "Tries without tools; 1 gives the paper's rule.", within=(1, 100))
    avoid: PathLike | Sequence[PathLike] = option(
        (),
        "PATH",
        "Another run's folder, or a question file, whose questions must not be repeated.",
        parse=list,
    )
    symbols: Names = _names_option("--symbol", "Symbols to take from the data.  [default: all]")
    concurrency: int = option(4, "N", "Attempts under way at once.", within=(1, MAX_JOBS))
    # The output folder records its seed and may be shared, so the default is a hash of the private seed.
    seed: int = option(partial(derived_seed, "mining"), "S", PRIVATE_SEED_HELP)
