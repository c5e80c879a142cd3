"""The options of `eval` and `grade`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from backcheck.errors import InputError
from backcheck.options._option import REQUIRED, Names, PathLike, names_in, option
from backcheck.options._settings import parse_models, parse_prompt
from backcheck.options._shared import (
    A_DAY,
    CallOptions,
    MarketOptions,
    RayOptions,
    RetryOptions,
    SandboxOptions,
    output_option,
)

Records: TypeAlias = PathLike | Iterable[Mapping[str, Any]]


def _prices(texts: list[str]) -> dict[str, tuple[float, float]]:
    prices = {}
    for text in texts:
        model, _, pair = text.rpartition("=")
        try:
            for_input, for_output = map(float, pair.split(","))
        except ValueError:
            raise InputError(f"--price {text} must be MODEL=IN,OUT, such as openai/gpt-4o=2.5,10.") from None
        prices[model] = for_input, for_output
    return prices


@dataclass(frozen=True)
class EvalOptions(SandboxOptions, CallOptions, MarketOptions):
    suites: Names = option(
        None,
        "[FAMILY]...",
        "Any of codegen (the default), portfolio, research, quiz, concordance and judge.",
        spelled="suites",
    )
    _: KW_ONLY
    output: PathLike = output_option(REQUIRED, "RUN", "The run's folder.")
    models: Names = option(
        None,
        "M...",
        "Inspect's names for them, each perhaps with its own settings, as in "
        "openai/gpt-5@reasoning_effort=high.  "
        "[default: the embedded model and the baselines]",
        spelled="--model",
        parse=parse_models,
    )
    judge: Names = option(
        None, "M...", "Judges of open-ended tasks or of concordance, or the judges to measure."
    )
    tasks: Records | None = option(
        None, "F", "A task file, 'generated', 'examples' or 'quantcode'.  [default: generated]"
    )
    questions: Records | None = option(
        None, "F", "A question file, ours or Backtrader-Bench's.  [default: generated]"
    )
    tools: bool = option(
        False, None, "Give the models a workspace: the item's files, Python and practice feedback."
    )
    tool_gain: bool = option(False, None, "Ask each item both with tools and without, and report the gain.")
    agent_cmd: str | None = option(None, "COMMAND", "A command-line agent, started for each item.")
    agent_timeout: float = option(600, "S", "Seconds allowed to it for an item.", within=A_DAY)
    turns: int = option(1, "N", "Tries at each task, with feedback between; up to 10.", within=(1, 10))
    epochs: int = option(
        1, "N", "Independent repeats of each item, each with its own seed.", within=(1, 1000)
    )
    limit: int | None = option(None, "N", "The number of items in each family.", within=(1, 10**9))
    baselines: bool = option(False, None, "Run each family's baselines too or, with no model, them alone.")
    model_limit: int | None = option(
        None, "N", "Ask the models only the first N items. Baselines take all.", within=(1, 10**9)
    )
    level: int | None = option(None, "L", "Only tasks of this level, from 1 to 5.", within=(1, 5))
    reasoning_effort: Names = option(
        None, "E", "Such as low or high. With several, each model enters at each of them."
    )
    system_prompt: str | None = option(
        None, "TEXT|F", "Said to every model before the family's own prompt.", parse=parse_prompt
    )
    prices: Mapping[str, tuple[float, float]] | None = option(
        None, "M=IN,OUT", "A model's price for a million tokens in and out.", spelled="--price", parse=_prices
    )

    def generation(self) -> dict[str, Any]:
        efforts = names_in(self.reasoning_effort)
        own = {
            "reasoning_effort": efforts[0].lower() if len(efforts) == 1 else None,
            "system_message": self.system_prompt,
        }
        return {name: value for name, value in own.items() if value} | super().generation()

    def entrants(self) -> list[str]:
        """The named models. At several efforts, each is several entrants."""
        efforts = names_in(self.reasoning_effort)
        suffixes = [f"@reasoning_effort={each.lower()}" for each in efforts] if len(efforts) > 1 else [""]
        return [
            name + suffix
            for name in names_in(self.models)
            for suffix in ([""] if name.startswith("baseline/") or "@reasoning_effort=" in name else suffixes)
        ]


@dataclass(frozen=True)
class GradeOptions(SandboxOptions, RayOptions, RetryOptions, MarketOptions):
    responses: Records = option(
        REQUIRED, "RESPONSES", "JSON Lines with task_id and response.", spelled="responses"
    )
    _: KW_ONLY
    tasks: Records = option(REQUIRED, "F", "A task file, 'examples' or 'quantcode'.")
    output: PathLike | None = output_option(None, "F", "The verdicts' file.  [default: standard output]")
    judge: str | Callable[[str], str] | None = option(None, "M", "The model that judges working code.")
    lookahead: bool = option(
        True,
        None,
        "Without it 'causal' is unchecked, which is quicker.",
        spelled="--lookahead/--no-lookahead",
    )
    stock_backtrader: bool = option(False, None, "Tune nothing of Backtrader. The verdicts are the same.")
