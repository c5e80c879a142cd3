"""Tells, with evidence, whether a language model or a trading strategy it wrote can be trusted.

The names in `__all__` are public, and so are `backcheck.rewards`, `backcheck.episodes` and
`backcheck.extending`. Every other submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from backcheck._version import __version__
from backcheck.errors import BackcheckError, InputError, SandboxError

if TYPE_CHECKING:
    from backcheck.api import (
        Verdict,
        audit_file,
        audit_files,
        build_corpus,
        build_questions,
        build_tasks,
        check_data,
        compare,
        evaluate,
        export_tasks,
        fetch_data,
        grade,
        mine_questions,
        review_questions,
        verify_questions,
    )

__all__ = [
    "BackcheckError",
    "InputError",
    "SandboxError",
    "Verdict",
    "__version__",
    "audit_file",
    "audit_files",
    "build_corpus",
    "build_questions",
    "build_tasks",
    "check_data",
    "compare",
    "evaluate",
    "export_tasks",
    "fetch_data",
    "grade",
    "mine_questions",
    "review_questions",
    "verify_questions",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # The API is imported on first use, so that `backcheck --help` starts at once.
        if name in __all__:
            return getattr(import_module("backcheck.api"), name)
        raise AttributeError(f"module 'backcheck' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
