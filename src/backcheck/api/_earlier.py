"""What a run remembers of its options, so that adding a model needs only that model's name."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from backcheck.options import EvalOptions, names_in
from backcheck.storage import Price, Record, migrations, read_records, write_records

_FILE = "options.json"
# Never a command to run, nor leave to run unconfined: a folder may come from somebody else.
_REMEMBERED = (
    *("tasks", "questions", "level", "limit", "seed", "turns", "epochs", "judge", "tools", "tool_gain"),
    *("data", "start", "end", "adjusted", "timezone", "date_order", "timeout"),
    *("temperature", "max_tokens", "reasoning_effort", "system_prompt", "settings"),
)
_PATHS = ("tasks", "questions", "data")
_NOT_PATHS = ("generated", "examples", "quantcode", "synthetic", "yahoo")


class Earlier(Record):
    suites: list[str] = []  # noqa: RUF012 - pydantic copies defaults.
    models: list[str] = []  # noqa: RUF012
    options: dict[str, JsonValue] = {}  # noqa: RUF012
    prices: dict[str, Price] = {}  # noqa: RUF012
    has_few: bool = False
    """It was sized for the embedded model."""

    def is_added_to_by(self, options: EvalOptions) -> bool:
        """A command that names all of the run's models, and says what they are to do, speaks for itself."""
        held, named = set(self.models), set(names_in(options.models))
        if not (held or named or options.agent_cmd):
            held, named = set(names_in(self.options.get("judge"))), set(names_in(options.judge))  # type: ignore[arg-type]
        is_spelled_out = bool(options.given & set(_REMEMBERED))
        is_all_named = named >= held and not (self.has_few and (named or options.agent_cmd))
        return bool(self.suites) and not (is_all_named and is_spelled_out) and not (named == held and named)

    def completed(self, options: EvalOptions) -> EvalOptions:
        remembered: dict[str, Any] = {
            name: value
            for name, value in self.options.items()
            if name in _REMEMBERED and name not in options.given
        }
        models = options.models or ([] if options.agent_cmd or options.baselines else self.models)
        return replace(
            options,
            **remembered,
            models=models,
            suites=list(dict.fromkeys([*self.suites, *names_in(options.suites)])),
        )


def read_earlier(folder: Path) -> Earlier:
    if not (folder / "run.json").is_file():
        return Earlier()
    if (folder / _FILE).is_file():
        return next((each for _, each in read_records(folder / _FILE, Earlier)), Earlier())
    return Earlier.model_validate(migrations.options_from_summary(folder))


def remember(folder: Path, options: EvalOptions, now: Earlier) -> None:
    values = {name: getattr(options, name) for name in _REMEMBERED}
    if options.settings:  # Headers may hold a key.
        values["settings"] = {
            name: each for name, each in options.settings.items() if name != "extra_headers"
        }
    for name in _PATHS:
        if isinstance(path := values[name], str | os.PathLike) and path not in _NOT_PATHS:
            values[name] = os.fspath(Path(path).absolute())
    changes = {"suites": names_in(options.suites), "options": to_jsonable_python(values, fallback=str)}
    write_records(folder / _FILE, [now.model_copy(update=changes)])
