"""Remembers a run's options in its folder, so that adding a model needs only that model's name."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from backcheck.options import EvalOptions, as_names
from backcheck.storage import Price, Record, migrations, read_records, write_records

_FILE = "options.json"
# A folder may come from somebody else, so it never supplies a command to run or permission to run unconfined.
_REMEMBERED = (
    *("tasks", "questions", "level", "limit", "seed", "turns", "epochs", "judge", "tools", "tool_gain"),
    *("data", "start", "end", "adjusted", "timezone", "date_order", "timeout"),
    *("temperature", "max_tokens", "reasoning_effort", "system_prompt", "settings"),
)
_PATH_OPTIONS = ("tasks", "questions", "data")
_BUILT_IN_SOURCES = ("generated", "examples", "quantcode", "synthetic", "yahoo")


class StoredOptions(Record):
    """The content of `options.json`: what earlier commands asked of this run."""

    suites: list[str] = []  # noqa: RUF012 - pydantic copies defaults.
    models: list[str] = []  # noqa: RUF012
    options: dict[str, JsonValue] = {}  # noqa: RUF012
    prices: dict[str, Price] = {}  # noqa: RUF012
    has_few: bool = False
    """True if the run has only the few items that suit the slow embedded model."""

    def should_complete(self, options: EvalOptions) -> bool:
        """Return whether a command adds to this run, and so takes its missing options from here.

        A command stands alone if it names exactly the run's models, or all of them with options of its own.
        """
        stored, named = set(self.models), set(as_names(options.models))
        if not (stored or named or options.agent_cmd):  # In a run that measures judges, they are the models.
            stored, named = set(as_names(self.options.get("judge"))), set(as_names(options.judge))  # type: ignore[arg-type]
        if not self.suites or (named and named == stored):
            return False
        joins_embedded_model = self.has_few and bool(named or options.agent_cmd)
        has_own_options = bool(options.given & set(_REMEMBERED))
        return joins_embedded_model or not (named >= stored and has_own_options)

    def complete(self, options: EvalOptions) -> EvalOptions:
        """Return the options, with each one that the command left out set to its stored value."""
        remembered: dict[str, Any] = {
            name: value
            for name, value in self.options.items()
            if name in _REMEMBERED and name not in options.given
        }
        names_entrants = options.models or options.agent_cmd or options.baselines
        return replace(
            options,
            **remembered,
            models=(options.models or []) if names_entrants else self.models,
            suites=list(dict.fromkeys([*self.suites, *as_names(options.suites)])),
        )


def read_stored_options(folder: Path) -> StoredOptions:
    """Return what a run's folder remembers, which is nothing for a new folder."""
    if not (folder / "run.json").is_file():
        return StoredOptions()
    if not (folder / _FILE).is_file():
        return StoredOptions.model_validate(migrations.options_from_summary(folder))
    return next((stored for _, stored in read_records(folder / _FILE, StoredOptions)), StoredOptions())


def store_options(
    folder: Path, options: EvalOptions, *, models: list[str], prices: dict[str, Price], has_few: bool
) -> None:
    """Write `options.json`, with absolute paths so that a later command can start in any folder."""
    values = {name: getattr(options, name) for name in _REMEMBERED}
    if options.settings:  # Headers may hold an API key.
        values["settings"] = {
            name: value for name, value in options.settings.items() if name != "extra_headers"
        }
    for name in _PATH_OPTIONS:
        if isinstance(path := values[name], str | os.PathLike) and path not in _BUILT_IN_SOURCES:
            values[name] = os.fspath(Path(path).absolute())
    stored = StoredOptions(
        suites=as_names(options.suites),
        models=models,
        options=to_jsonable_python(values, fallback=str),
        prices=prices,
        has_few=has_few,
    )
    write_records(folder / _FILE, [stored])
