"""The command's entry point."""

import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from backcheck._version import __version__
from backcheck.cli import _mining_commands, _quiz_commands
from backcheck.cli._audit_command import audit
from backcheck.cli._commands import evaluate, grade, report
from backcheck.cli._console import say, warnings_shown
from backcheck.cli._corpus_command import corpus
from backcheck.cli._task_commands import build
from backcheck.errors import BackcheckError

_BAD_INPUT = 2
_MODEL_LISTS = ("--model", "--judge")

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("eval")(evaluate)
app.command()(audit)
app.command()(grade)
app.command()(report)
app.command()(corpus)
tasks = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Generate coding tasks.")
tasks.command()(build)
app.add_typer(tasks, name="tasks")
quiz = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Build, verify and mine questions about backtests."
)
quiz.command()(_quiz_commands.build)
quiz.command()(_quiz_commands.verify)
quiz.command()(_mining_commands.mine)
quiz.command()(_mining_commands.review)
app.add_typer(quiz, name="quiz")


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
    try:
        with warnings_shown():
            app(_one_model_per_flag(sys.argv[1:] if arguments is None else arguments), prog_name="backcheck")
    except BackcheckError as error:
        say(f"Error: {error}")
        sys.exit(_BAD_INPUT)
    sys.exit(0)


def _one_model_per_flag(arguments: Sequence[str]) -> list[str]:
    """Spell `--model a/x b/y` as two flags. A model's name has a slash, and a suite's has none."""
    if not arguments or arguments[0] != "eval":
        return list(arguments)
    spelled: list[str] = []
    flag = None
    for argument in arguments:
        if argument.startswith("-"):
            flag = name if (name := argument.partition("=")[0]) in _MODEL_LISTS else None
        elif flag and spelled[-1] != flag and "/" in argument:
            spelled.append(flag)
        spelled.append(argument)
    return spelled
