"""What a run remembers of its options, so that adding a model needs only that model's name."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from backcheck.options import EvalOptions, names_in
from backcheck.runs import Price, Record, RunInfo, read_records, write_records

_FILE = "options.json"
# Never a command to run, nor leave to run unconfined: a folder may come from somebody else.
_REMEMBERED = (
    *("tasks", "questions", "level", "limit", "seed", "turns", "epochs", "judge", "tools", "tool_gain"),
    *("data", "start", "end", "adjusted", "timezone", "date_order", "timeout"),
    *("temperature", "max_tokens", "reasoning_effort", "system_prompt", "settings"),
)
_PATHS = ("tasks", "questions", "data")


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
        models = options.models or ([] if options.agent_cmd else self.models)
        return replace(
            options,
            **remembered,
            models=models,
            suites=list(dict.fromkeys([*self.suites, *names_in(options.suites)])),
        )


class _Summary(Record):
    runs: list[RunInfo]


def read_earlier(folder: Path) -> Earlier:
    if (folder / "run.json").is_file():
        if (folder / _FILE).is_file():
            return next((each for _, each in read_records(folder / _FILE, Earlier)), Earlier())
        if (folder / "summary.json").is_file():  # The first release kept only this.
            runs = [run for _, each in read_records(folder / "summary.json", _Summary) for run in each.runs]
            return Earlier(prices={name: price for run in runs for name, price in run.prices.items()})
    return Earlier()


def remember(
    folder: Path, options: EvalOptions, models: list[str], prices: Mapping[str, Price], *, has_few: bool
) -> None:
    values = {name: getattr(options, name) for name in _REMEMBERED}
    for name in _PATHS:
        if isinstance(path := values[name], str | os.PathLike) and Path(path).exists():
            values[name] = os.fspath(Path(path).absolute())
    record = Earlier(
        suites=names_in(options.suites),
        models=models,
        options=to_jsonable_python(values, fallback=str),
        prices=dict(prices),
        has_few=has_few,
    )
    write_records(folder / _FILE, [record])
