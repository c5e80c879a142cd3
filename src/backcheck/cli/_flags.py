"""Builds a command's flags from the fields of its options class."""

import inspect
from collections.abc import Callable
from dataclasses import MISSING, Field, fields
from functools import wraps
from typing import Annotated, Any

from typer import Argument, Option

from backcheck.options import Flag, Options, plain_type

PROBLEM_FOUND_STATUS = 1
"""The exit status of a check that ran and found a problem."""

JsonFlag = Annotated[bool, Option("--json", help="Print one JSON object.")]


def with_flags(
    options_class: type[Options], *only: str
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Decorate a command so that it has a flag for each field of `options_class`.

    If field names are given as `only`, just those fields get a flag.
    The command receives the flags that the user gave as keyword arguments, beside its own parameters.
    """
    # The help lists a class's own options before the ones that it inherits.
    help_order = [name for base in options_class.__mro__ for name in inspect.get_annotations(base)]
    flag_fields = {
        field.name: field
        for field in sorted(fields(options_class), key=lambda field: help_order.index(field.name))
        # A field without metadata, such as `progress`, has no flag.
        if field.metadata and (not only or field.name in only)
    }

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command, assigned=("__name__", "__doc__"))
        def run(**values: Any) -> None:
            parameters = {name: value for name, value in values.items() if name not in flag_fields}
            options = {
                name: _parse(flag_fields[name], value)
                for name, value in values.items()
                if name in flag_fields and value is not None
            }
            command(**parameters, **options)

        command_parameters = [
            parameter.replace(kind=parameter.KEYWORD_ONLY)
            for parameter in inspect.signature(command).parameters.values()
            if parameter.kind != parameter.VAR_KEYWORD
        ]
        signature = inspect.Signature([*map(_typer_parameter, flag_fields.values()), *command_parameters])
        # Typer builds the command line from a function's signature.
        run.__signature__ = signature  # type: ignore[attr-defined]
        run.__annotations__ = {name: parameter.annotation for name, parameter in signature.parameters.items()}
        return run

    return decorate


def split_commas(values: list[str]) -> list[str]:
    """Return a flag's values, whether the flag was repeated or given a list with commas."""
    return [name.strip() for value in values for name in value.split(",")]


def _parse(field: Field[Any], value: Any) -> Any:
    if parse := field.metadata["flag"].parse:
        return parse(value)
    return split_commas(value) if isinstance(value, list) else value


def _typer_parameter(field: Field[Any]) -> inspect.Parameter:
    """Return the parameter that declares a field's flag. Its default, None, means "not given"."""
    flag: Flag = field.metadata["flag"]
    spelling = flag.spelled or f"--{field.name.replace('_', '-')}"
    default = field.default
    help = flag.help
    if isinstance(default, int | float | str) and not isinstance(default, bool) and default != "":
        help += f"  [default: {str(default).removesuffix('.0')}]"
    if spelling.startswith("-"):
        declaration = Option(*spelling.split(), metavar=flag.metavar, help=help)
    else:
        declaration = Argument(metavar=flag.metavar, help=help)
    is_required = default is MISSING and field.default_factory is MISSING
    return inspect.Parameter(
        field.name,
        inspect.Parameter.KEYWORD_ONLY,
        annotation=Annotated[plain_type(field) | None, declaration],
        default=inspect.Parameter.empty if is_required else None,
    )
