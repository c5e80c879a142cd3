"""Describes an evaluation run's settings and token prices, for its folder and its report."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from backcheck.benchmark import Context, Suite
from backcheck.editions import edition_named
from backcheck.errors import InputError
from backcheck.evals._models import Models
from backcheck.options import EvalOptions, as_names, split_entrant
from backcheck.storage import Price, RunInfo, digest, versions


def fixed_settings(options: EvalOptions) -> dict[str, JsonValue]:
    """Return the settings that must not change on resuming. "none" marks a setting that is not sent."""
    generation = {
        name: "none" if value is None else value for name, value in options.generation_settings().items()
    }
    generation.pop("extra_headers", None)  # Headers may hold an API key.
    if "seed" in generation:  # The model's sampling seed must not overwrite the seed of the tasks.
        generation["generation_seed"] = generation.pop("seed")
    return {
        "seed": options.seed,
        "timeout_seconds": options.timeout,
        "temperature": options.temperature,
        "max_tokens": options.max_tokens,
        **generation,
    }


def run_info(
    context: Context, suites_by_family: Mapping[str, Suite[Any]], models: Models, prices: dict[str, Price]
) -> RunInfo:
    """Return what a report says about how the run was made."""
    options = context.options
    suites = list(suites_by_family.values())
    return RunInfo(
        name=Path(options.output).resolve().name,
        judge=next((suite.deciding_judge for suite in suites if suite.deciding_judge), None),
        turns=options.turns,
        epochs=options.epochs,
        prices=prices,
        versions=versions(),
        sent=models.sent(),
        edition=options.edition,
        edition_hash=edition_named(options.edition).hash if options.edition else None,
        item_counts={family: len(suite.items) for family, suite in suites_by_family.items()},
        labels=dict(options.labels or {}),
        settings={
            # Reversed, so that the first suite wins if two have a setting of the same name.
            **{name: value for suite in reversed(suites) for name, value in suite.settings.items()},
            **(_data_settings(options) if any(suite.reads_data for suite in suites) else {}),
            "inputs_hash": digest({name: value for suite in suites for name, value in suite.inputs.items()}),
            **{name: value for name, value in fixed_settings(options).items() if value is not None},
            "max_tokens": models.reply_limits() or None,
            "judge_temperature": 0 if options.judge else None,
            "token_budget": options.token_budget,
            "confined": context.engine.confined,
        },
    )


def parse_prices(options: EvalOptions, earlier_models: Sequence[str] | None) -> dict[str, Price]:
    """Return the token prices in `options`. Each must be for a model or judge that is in this run.

    Under `inspect eval` the models are not known yet: `earlier_models` is None, and any name is accepted.
    """
    names = [*options.entrants(), *as_names(options.judge), *(earlier_models or [])]
    prices = {}
    for model, pair in (options.prices or {}).items():
        if earlier_models is not None and model not in (*names, *(split_entrant(name)[0] for name in names)):
            raise InputError(f"There is a price for {model}, which is neither a named model nor the judge.")
        try:
            prices[model] = Price(**dict(zip(("input", "output"), pair, strict=True)))
        except (ValueError, TypeError):
            raise InputError(f"The price of {model} must be two numbers of 0 or more, not {pair}.") from None
    return prices


def _data_settings(options: EvalOptions) -> dict[str, JsonValue]:
    return {
        "data": Path(options.data).name or os.fspath(options.data),
        "start": None if options.start is None else str(options.start),
        "end": None if options.end is None else str(options.end),
        "adjusted": options.adjusted,
        "timezone": options.timezone,
    }
