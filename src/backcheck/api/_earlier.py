"""Stores an evaluation's options in its folder, so that adding a model needs only that model's name.

A run is the evaluation in one folder, and several commands may add to it. The run's entrants are the
models, agents and baselines (answers that need no model) under test. If a command names no entrant,
Backcheck tests a small local model, which is called the embedded model. An item is one task or question.
"""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from backcheck.editions import Edition, edition_named
from backcheck.errors import InputError
from backcheck.options import EvalOptions, as_names
from backcheck.storage import Price, Record, migrations, read_records, write_records

_FILE = "options.json"
# `agent_cmd` and `allow_unconfined` are left out on purpose. The folder may come from somebody else, and must
# not be able to run a command or turn the sandbox off.
_STORED_OPTION_NAMES = (
    "edition",
    *("tasks", "questions", "level", "limit", "seed", "turns", "epochs", "judge", "tools", "tool_gain"),
    *("data", "start", "end", "adjusted", "timezone", "date_order", "timeout"),
    *("temperature", "max_tokens", "reasoning_effort", "system_prompt", "settings"),
)
_PATH_OPTIONS = ("tasks", "questions", "data")
_BUILT_IN_SOURCES = ("generated", "examples", "quantcode", "synthetic", "yahoo")


class StoredOptions(Record):
    """The content of `options.json`: what earlier commands asked of this run."""

    suites: list[str] = []  # noqa: RUF012 - pydantic copies defaults.
    """The names of the run's benchmark families, such as `codegen`."""
    models: list[str] = []  # noqa: RUF012
    options: dict[str, JsonValue] = {}  # noqa: RUF012
    prices: dict[str, Price] = {}  # noqa: RUF012
    """Token prices, by model name."""
    labels: dict[str, str] = {}  # noqa: RUF012
    """The entrants' short names. A later command may add to them or change them."""
    has_few: bool = False
    """True if the run has a reduced number of items, because the embedded model is slow."""

    def is_extended_by(self, options: EvalOptions) -> bool:
        """Return whether the command with these `options` adds to this run, and so inherits stored options.

        The answer is False for a new run, and for a command that stands on its own:
        - The command lists exactly the stored models, and also names a family or sets a stored option.
        - The command lists all the stored models, and also sets one of `_STORED_OPTION_NAMES`. As an
          exception, such a command does add to a `has_few` run if it gives any model or agent.
        """
        stored, requested = set(self.models), set(as_names(options.models))
        if not (stored or requested or options.agent_cmd):
            # With no models on either side, the run may be testing judges, so compare the judges' names.
            stored, requested = set(as_names(self.options.get("judge"))), set(as_names(options.judge))  # type: ignore[arg-type]
        sets_stored_option = bool(options.given & set(_STORED_OPTION_NAMES))
        is_whole_command = bool(options.suites) or sets_stored_option
        if not self.suites or (requested and requested == stored and is_whole_command):
            return False
        joins_embedded_model = self.has_few and bool(requested or options.agent_cmd)
        return joins_embedded_model or not (requested >= stored and sets_stored_option)

    def edition_for(self, options: EvalOptions) -> Edition | None:
        """Return the edition that a command asks for, or else the run's own.

        Raises `InputError` if the run would then mix an edition's items with others.
        """
        stored = edition_named(str(name)) if (name := self.options.get("edition")) else None
        if options.edition is None:
            return stored
        requested = edition_named(options.edition)
        if self.suites and not (stored and requested.includes(stored)):
            content = f"the edition {stored.name}" if stored else "items that are not an edition's"
            raise InputError(
                f"{options.output} holds a run of {content}. Choose another output for the edition "
                f"{requested.name}."
            )
        return requested

    def fill_in(self, options: EvalOptions) -> EvalOptions:
        """Return the options, with each one that the command left out set to its stored value."""
        inherited: dict[str, Any] = {
            name: value
            for name, value in self.options.items()
            if name in _STORED_OPTION_NAMES and name not in options.given
        }
        has_named_entrants = options.models or options.agent_cmd or options.baselines
        return replace(
            options,
            **inherited,
            models=(options.models or []) if has_named_entrants else self.models,
            suites=list(dict.fromkeys([*self.suites, *as_names(options.suites)])),
        )


def read_stored_options(folder: Path) -> StoredOptions:
    """Return the options stored in a run's folder. A new folder gives an empty `StoredOptions`."""
    if not (folder / "run.json").is_file():
        return StoredOptions()
    if not (folder / _FILE).is_file():
        return StoredOptions.model_validate(migrations.options_from_summary(folder))
    return next((stored for _, stored in read_records(folder / _FILE, StoredOptions)), StoredOptions())


def store_options(
    folder: Path, options: EvalOptions, *, models: list[str], prices: dict[str, Price], has_few: bool
) -> None:
    """Write `options.json`, with absolute paths so that a later command can start in any folder."""
    values = {name: getattr(options, name) for name in _STORED_OPTION_NAMES}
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
        labels=dict(options.labels or {}),
        has_few=has_few,
    )
    write_records(folder / _FILE, [stored])
