"""Turns a function of one options object into a public function with keyword arguments and clear errors."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import ParamSpec, TypeVar

from backcheck.errors import InputError
from backcheck.options import Options

_Fields = ParamSpec("_Fields")
_Options = TypeVar("_Options", bound=Options)
_Returned = TypeVar("_Returned")


def with_options(
    options_class: Callable[_Fields, _Options],
) -> Callable[[Callable[[_Options], _Returned]], Callable[_Fields, _Returned]]:
    """Decorate a function of one options object, so that callers pass the object's fields as arguments.

    For example, `f(options: AuditOptions)` is then called as `f("strategy.py", seed=1)`.
    """

    def decorate(function: Callable[[_Options], _Returned]) -> Callable[_Fields, _Returned]:
        @wraps(function)
        def call(*arguments: _Fields.args, **keywords: _Fields.kwargs) -> _Returned:
            with explain_file_errors():
                return function(options_class(*arguments, **keywords))

        return_type = function.__annotations__["return"]
        call.__signature__ = inspect.signature(options_class).replace(return_annotation=return_type)  # type: ignore[attr-defined]
        return call

    return decorate


@contextmanager
def explain_file_errors() -> Iterator[None]:
    """Turn an error of the file system into an `InputError` that names the file."""
    try:
        yield
    # The reader of our output, such as `head`, has exited. That is not an error in a file.
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot use {error.filename or 'a file'}: {error.strerror or error}.") from error
