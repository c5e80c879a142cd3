"""A command's flags, made from the fields of its options."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, Field, fields
from functools import wraps
from typing import Annotated, Any, Literal, get_args, get_origin

from typer import Argument, Option

from backcheck.options import Flag, Options

FOUND_SOMETHING = 1

Json = Annotated[bool, Option("--json", help="Print one JSON object.")]


def with_flags(kind: type[Options], *only: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """The command is called with those that were typed, as keywords, beside its own parameters."""
    # A class's own options come before those that it shares.
    order = [name for each in kind.__mro__ for name in inspect.get_annotations(each)]
    flagged = [each for each in fields(kind) if each.metadata and (not only or each.name in only)]
    by_name = {each.name: each for each in sorted(flagged, key=lambda each: order.index(each.name))}

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command, assigned=("__name__", "__doc__"))
        def run(**typed: Any) -> None:
            own = {name: value for name, value in typed.items() if name not in by_name}
            given = {name: value for name, value in typed.items() if name in by_name and value is not None}
            command(**own, **{name: _parsed(by_name[name], value) for name, value in given.items()})

        others = [
            each.replace(kind=each.KEYWORD_ONLY)
            for each in inspect.signature(command).parameters.values()
            if each.kind != each.VAR_KEYWORD
        ]
        signature = inspect.Signature([*map(_parameter, by_name.values()), *others])
        run.__signature__ = signature  # type: ignore[attr-defined]
        run.__annotations__ = {name: each.annotation for name, each in signature.parameters.items()}
        return run

    return decorate


def listed(values: list[str]) -> list[str]:
    """An option's values, whether it was repeated or given a list with commas."""
    return [name.strip() for value in values for name in value.split(",")]


def _parsed(field: Field[Any], value: Any) -> Any:
    parse = field.metadata["flag"].parse
    return parse(value) if parse else listed(value) if isinstance(value, list) else value


def _parameter(field: Field[Any]) -> inspect.Parameter:
    """Its default is None, so that one that was left out can be told from one that was typed."""
    flag: Flag = field.metadata["flag"]
    spelled, default = flag.spelled or f"--{field.name.replace('_', '-')}", field.default
    is_shown = isinstance(default, int | float | str) and not isinstance(default, bool) and default != ""
    help = f"{flag.help}  [default: {str(default).removesuffix('.0')}]" if is_shown else flag.help
    if spelled.startswith("-"):
        info = Option(*spelled.split(), metavar=flag.metavar, help=help)
    else:
        info = Argument(metavar=flag.metavar, help=help)
    return inspect.Parameter(
        field.name,
        inspect.Parameter.KEYWORD_ONLY,
        annotation=Annotated[_typed_as(field.type, flag) | None, info],
        default=inspect.Parameter.empty if default is field.default_factory is MISSING else None,
    )


def _typed_as(annotation: Any, flag: Flag) -> Any:
    choices = [annotation, *get_args(annotation)]
    if any(get_origin(each) in (Sequence, Mapping) for each in choices):
        return list[str]
    plain = (each for each in choices if each in (bool, int, float) or get_origin(each) is Literal)
    return str if flag.parse else next(plain, str)
