"""Defines the options of `eval` and `grade`.

Each `option(default, metavar, help)` is both a keyword argument and a command-line flag.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from backcheck.errors import InputError
from backcheck.options._option import REQUIRED, Names, PathLike, as_names, option
from backcheck.options._settings import parse_labels, parse_models, parse_prompt
from backcheck.options._shared import (
    SEED_HELP,
    TIMEOUT_RANGE,
    CallOptions,
    ForceOptions,
    MarketOptions,
    RayOptions,
    RetryOptions,
    SandboxOptions,
    output_option,
)

Records: TypeAlias = PathLike | Iterable[Mapping[str, Any]]
"""A file of records, or the records themselves."""


def _parse_prices(texts: list[str]) -> dict[str, tuple[float, float]]:
    prices = {}
    for text in texts:
        model, _, pair = text.rpartition("=")
        try:
            input_price, output_price = map(float, pair.split(","))
        except ValueError:
            raise InputError(f"--price {text} must be MODEL=IN,OUT, such as openai/gpt-4o=2.5,10.") from None
        prices[model] = input_price, output_price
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
        "The models, by Inspect's names. Each may carry its own settings, as in "
        "openai/gpt-5@reasoning_effort=high.  "
        "[default: the embedded model and the baselines]",
        spelled="--model",
        parse=parse_models,
    )
    judge: Names = option(
        None, "M...", "Judges of open-ended tasks or of concordance, or the judges to measure."
    )
    edition: str | None = option(
        None,
        "NAME",
        "Ask a frozen public set of items, 'small' or 'full', of the named families or of all six.",
    )
    tasks: Records | None = option(
        None,
        "F",
        "A task file, a corpus (its test rows), 'generated', 'examples' or 'quantcode'.  "
        "[default: generated]",
    )
    questions: Records | None = option(
        None, "F", "A question file, ours or Backtrader-Bench's.  [default: generated]"
    )
    tools: bool = option(
        False, None, "Give the models a workspace: the item's files, Python and practice feedback."
    )
    tool_gain: bool = option(False, None, "Ask each item both with tools and without, and report the gain.")
    agent_cmd: str | None = option(None, "COMMAND", "A command-line agent, started for each item.")
    agent_timeout: float = option(
        600, "S", "Seconds that the agent may spend on one item.", within=TIMEOUT_RANGE
    )
    turns: int = option(1, "N", "Tries at each task, with feedback between; up to 10.", within=(1, 10))
    epochs: int = option(
        1, "N", "Independent repeats of each item, each with its own seed.", within=(1, 1000)
    )
    limit: int | None = option(None, "N", "The number of items in each family.", within=(1, 10**9))
    baselines: bool = option(False, None, "Also run each family's baselines. With no model, run only those.")
    model_limit: int | None = option(
        None, "N", "Ask the models only the first N items. Baselines take all.", within=(1, 10**9)
    )
    level: int | None = option(None, "L", "Only tasks of this level, from 1 to 5.", within=(1, 5))
    reasoning_effort: Names = option(
        None, "E", "Such as low or high. With several, each model enters at each of them."
    )
    system_prompt: str | None = option(
        None, "TEXT|F", "Text to put before the family's system prompt, for every model.", parse=parse_prompt
    )
    prices: Mapping[str, tuple[float, float]] | None = option(
        None,
        "M=IN,OUT",
        "A model's price for a million tokens in and out.",
        spelled="--price",
        parse=_parse_prices,
    )
    labels: Mapping[str, str] | None = option(
        None, "M=LABEL", "A short name for a model in the report.", spelled="--label", parse=parse_labels
    )

    def generation_settings(self) -> dict[str, Any]:
        efforts = as_names(self.reasoning_effort)
        eval_settings = {
            "reasoning_effort": efforts[0].lower() if len(efforts) == 1 else None,
            "system_message": self.system_prompt,
        }
        return {name: value for name, value in eval_settings.items() if value} | super().generation_settings()

    def entrants(self) -> list[str]:
        """Return the names of the models and baselines under test.

        With several reasoning efforts, a model is listed once for each, as `MODEL@reasoning_effort=EFFORT`.
        """
        efforts = as_names(self.reasoning_effort)
        entrants = []
        for model in as_names(self.models):
            if len(efforts) > 1 and not model.startswith("baseline/") and "@reasoning_effort=" not in model:
                entrants += [f"{model}@reasoning_effort={effort.lower()}" for effort in efforts]
            else:
                entrants.append(model)
        return entrants


@dataclass(frozen=True)
class GradeOptions(SandboxOptions, RayOptions, RetryOptions, MarketOptions, ForceOptions):
    responses: Records = option(
        REQUIRED, "RESPONSES", "JSON Lines with task_id and response.", spelled="responses"
    )
    _: KW_ONLY
    tasks: Records = option(
        REQUIRED, "F", "A task file, a corpus (its test rows), 'examples' or 'quantcode'."
    )
    output: PathLike | None = output_option(None, "F", "The verdicts' file.  [default: standard output]")
    judge: str | Callable[[str], str] | None = option(None, "M", "The model that judges working code.")
    lookahead: bool = option(
        True,
        None,
        "Check for look-ahead. Skipping the check is quicker, and leaves 'causal' null.",
        spelled="--lookahead/--no-lookahead",
    )
    stock_backtrader: bool = option(
        False, None, "Run Backtrader unpatched. It is slower, and gives the same verdicts."
    )
    seed: int = option(0, "S", SEED_HELP)
    """Other commands default to a secret seed. Here the replies already exist, so nothing need be hidden."""
