"""Registers every command, and turns errors into a message and an exit status."""

import ctypes
import gc
import platform
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Annotated, NoReturn

import typer

from backcheck._version import __version__
from backcheck.cli import _building_commands, _commands, _data_commands, _mining_commands, _quiz_commands
from backcheck.cli._audit_command import audit, mcp
from backcheck.cli._console import say, show_warnings
from backcheck.errors import BackcheckError, InputError

_ERROR_STATUS = 2
# Imports make many objects and free few. At Python's default of 700, collecting takes a fifth of the start.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000
_M_ARENA_MAX = -8  # The number of this option in malloc.h.
_FLAGS_WITH_SEVERAL_MODELS = ("--model", "--judge")
_BUILDING_COMMANDS = ("corpus", "tasks", "quiz")

app = typer.Typer(
    add_completion=False,
    epilog="\b\nExample:\n  backcheck audit strategy.py --data SPY.csv",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_GROUPS = {
    "quiz": "Build, verify and mine questions about backtests.",
    "tasks": "Generate tasks, and export them.",
    "data": "Check price files, and fetch them.",
}
# Each key is the example that a command's help shows. The example's first word is the command's name.
# If that word is in `_GROUPS`, the name has two words, as in "quiz build".
_COMMANDS: dict[str, Callable[..., None]] = {
    "eval quiz codegen --model openai/gpt-4o --tools -o runs/gpt": _commands.evaluate,
    "audit strategy.py --data SPY.csv --start 2023-01-01 --html audit.html": audit,
    "grade replies.jsonl --tasks tasks.jsonl -o verdicts.jsonl": _commands.grade,
    "report runs/gpt runs/claude -o leaderboard.html": _commands.report,
    "corpus --kind codegen --count 1000 -o corpus": _building_commands.corpus,
    "mcp --data prices": mcp,
    "doctor": _data_commands.doctor,
    "quiz build --count 90 -o questions.jsonl": _quiz_commands.build,
    "quiz verify questions.jsonl": _quiz_commands.verify,
    "quiz mine --generator openai/gpt-5 --solver openai/gpt-4o --attempts 20 -o mined": _mining_commands.mine,
    "quiz review mined": _mining_commands.review,
    "tasks build --count 30 -o tasks.jsonl --solutions replies.jsonl": _building_commands.tasks,
    "tasks export tasks.jsonl --format harbor -o harbor": _building_commands.export,
    "data check SPY.csv": _data_commands.check,
    "data fetch SPY AAPL --timeframe 1h": _data_commands.fetch,
}


def _add_commands() -> None:
    groups: dict[str, typer.Typer] = {}
    for example, function in _COMMANDS.items():
        name, *rest = example.split()
        parent = app
        epilog = f"\b\nExample:\n  backcheck {example}"
        if name in _GROUPS:
            if name not in groups:
                groups[name] = typer.Typer(
                    no_args_is_help=True, rich_markup_mode=None, help=_GROUPS[name], epilog=epilog
                )
                app.add_typer(groups[name], name=name)
            parent, name = groups[name], rest[0]
        parent.command(name, epilog=epilog)(function)


_add_commands()


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"backcheck {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Tell, with evidence, whether a language model or a trading strategy it wrote can be trusted."""


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    if arguments is None:  # Run as a program: treat SIGTERM as Ctrl-C, so that cleanup still happens.
        signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
        _share_one_heap()
        arguments = sys.argv[1:]
    try:
        _refuse_edition_for_training(arguments)
        with show_warnings():
            app(_one_model_per_flag(arguments), prog_name="backcheck")
    except BackcheckError as error:
        say(f"Error: {error}")
        sys.exit(_ERROR_STATUS)
    sys.exit(0)


def _share_one_heap() -> None:
    """Let every thread reuse the memory of freed arrays. Each would otherwise keep a heap of its own."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _refuse_edition_for_training(arguments: Sequence[str]) -> None:
    """Say why the commands that write items have no `--edition`, where Typer would only call it unknown."""
    flags = [argument.partition("=")[0] for argument in arguments]
    if "--edition" in flags and arguments[0] in _BUILDING_COMMANDS:
        raise InputError(
            "An edition's items are public, so only `backcheck eval` takes --edition. Leave it out, and "
            "corpora, task files and exports get private items."
        )


def _one_model_per_flag(arguments: Sequence[str]) -> list[str]:
    """Rewrite `eval --model a/x b/y` as `eval --model a/x --model b/y`, which Typer can parse.

    Only words with a slash are taken as models, so `quiz` in `eval --model a/x quiz` is left alone.
    """
    if not arguments or arguments[0] != "eval":
        return list(arguments)
    rewritten: list[str] = []
    flag = None
    for argument in arguments:
        if argument.startswith("-"):
            flag = name if (name := argument.partition("=")[0]) in _FLAGS_WITH_SEVERAL_MODELS else None
        elif flag and rewritten[-1] != flag and "/" in argument:
            rewritten.append(flag)
        rewritten.append(argument)
    return rewritten
