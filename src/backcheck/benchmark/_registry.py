"""Every family by name: ours, installed ones, and those that a program registers."""

import logging
import os
from collections import defaultdict
from difflib import get_close_matches
from importlib.metadata import entry_points
from itertools import islice
from pkgutil import resolve_name
from typing import Any, TypeVar

from pydantic import BaseModel, model_validator

from backcheck.benchmark._family import Family
from backcheck.benchmark._task_family import TaskFamily
from backcheck.benchmark._tasks import Task
from backcheck.errors import InputError
from backcheck.options import EvalOptions, names_in
from backcheck.storage import RecordSource, read_records

_log = logging.getLogger(__name__)

_MOST_WARNINGS = 20
_KINDS = {"reference": "a solution's code", "level": "a number from 1 to 5", "kind": "a family's name"}

_Kind = TypeVar("_Kind")

# In the order of a report. Each is imported on first use.
_families: dict[str, Family[Any] | str] = {
    "quiz": "backcheck.families.quiz:QUIZ",
    "codegen": "backcheck.families.codegen:CODEGEN",
    "portfolio": "backcheck.families.portfolio:PORTFOLIO",
    "research": "backcheck.families.research:RESEARCH",
    "concordance": "backcheck.families.concordance:CONCORDANCE",
    "judge": "backcheck.families.judge:JUDGE",
}
_families |= {
    each.name: each.value for each in entry_points(group="backcheck.families") if each.name not in _families
}


def register(family: Family[Any]) -> None:
    """For this process. A package names its own families in the entry points `backcheck.families`."""
    if not (family.name.isidentifier() and family.name.islower()):
        raise InputError(f"A family's name must be one lower-case word, not {family.name!r:.40}.")
    if _families.setdefault(family.name, family) is not family:
        raise InputError(f"There is already a family named {family.name}.")


def family_names(kind: type = Family) -> list[str]:
    return [name for name in _families if kind is Family or isinstance(_loaded(name), kind)]


def family_named(name: str) -> Family[Any]:
    return family_as(Family, name)  # type: ignore[type-abstract]


def family_as(kind: type[_Kind], name: str) -> _Kind:
    if name in _families and isinstance(family := _loaded(name), kind):
        return family
    raise InputError(
        f"There is no family named {name!r:.40} here. Choose from: {', '.join(family_names(kind))}."
    )


def family_of(task: Task) -> TaskFamily[Any]:
    return family_as(TaskFamily, task.kind)  # type: ignore[type-abstract]


def default_families(options: EvalOptions) -> list[str]:
    """Those that are named or, if none is, those that the other options speak of."""
    names = names_in(options.suites)
    if not names and options.tasks not in (None, "generated") and not options.questions:
        return list(dict.fromkeys(task.kind for task in load_tasks(options.tasks or "", warn=False).values()))
    if options.questions and names and "quiz" not in names:
        raise InputError("--questions is for the quiz, which is not among the suites.")
    is_quiz = options.questions or options.tools or options.tool_gain or options.agent_cmd is not None
    return names or ["quiz" if is_quiz else "codegen"]


class _Read(BaseModel):
    task: Task
    ignored: set[str]

    @model_validator(mode="wrap")
    @classmethod
    def _by_kind(cls, record: Any, _: object) -> Any:
        """A user's own `kind` is no family's name."""
        kind = str(record.get("kind"))
        model = _loaded(
            kind if kind in _families and isinstance(_loaded(kind), TaskFamily) else "codegen"
        ).task
        return cls.model_construct(task=model.model_validate(record), ignored=model.ignored(record))


def load_tasks(source: RecordSource, *, warn: bool = True) -> dict[str, Task]:
    """Tasks by id as text, in order. `source` may also be `examples` or `quantcode`."""
    if isinstance(source, str):
        source = _loaded("codegen").named_tasks(source)
    tasks: dict[str, Task] = {}
    ignored: dict[str, list[Task]] = defaultdict(list)
    for place, read in read_records(source, _Read):
        if tasks.setdefault(str(read.task.id), read.task) is not read.task:
            raise InputError(f"{place}: the id {read.task.id!r} is used by an earlier task too.")
        for name in sorted(read.ignored):
            ignored[name].append(read.task)
    for name, holders in islice(ignored.items(), _MOST_WARNINGS if warn else 0):
        meant = get_close_matches(name, list(type(holders[0]).model_fields), 1, cutoff=0.8)
        hint = "".join(
            f" It must be {_KINDS.get(each, 'spelled so')}." if each == name else f" Did you mean {each}?"
            for each in meant
        )
        where = f"task {holders[0].id!s:.40}" + (
            f" and {len(holders) - 1:,} more" if len(holders) > 1 else ""
        )
        _log.warning("The field %.40r of %s is ignored.%s", name, where, hint)
    if not tasks:
        raise InputError(
            f"There are no tasks in {source if isinstance(source, str | os.PathLike) else 'the list'}."
        )
    return tasks


def _loaded(name: str) -> Any:
    if isinstance(found := _families[name], str):
        try:
            _families[name] = resolve_name(found)
        except (ImportError, AttributeError) as error:
            raise InputError(f"The family {name} is installed as {found}, which fails: {error}.") from None
    return _families[name]
