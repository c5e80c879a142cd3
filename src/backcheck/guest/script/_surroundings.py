"""Stubs out the screen, the keyboard and other programs, which a script in the sandbox cannot use."""

import builtins
import getpass
import io
import itertools
import os
import re
import subprocess
import sys
import webbrowser
from collections.abc import Callable
from functools import partial
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from backcheck.guest.importing import after_import
from backcheck.guest.location import audited_file
from backcheck.guest.script._shown import display
from backcheck.guest.script.job import Requests

_MAX_EMPTY_ANSWERS = 100  # A script that asks more often is stuck in a loop.
# For each module, the functions and methods that are made to do nothing.
_SKIPPED_FUNCTIONS = {
    "matplotlib": ["use"],
    "matplotlib.style": ["use"],  # Old scripts name styles that are gone, such as "seaborn".
    "matplotlib.pyplot": ["show", "savefig", "pause", "draw", "waitforbuttonpress"],
    "matplotlib.figure": ["Figure.savefig", "Figure.tight_layout", "Figure.show"],
    "plotly.basedatatypes": ["BaseFigure.show", "BaseFigure.write_image", "BaseFigure.write_html"],
    "plotly.offline": ["plot", "iplot", "init_notebook_mode"],
    "bokeh.io.showing": ["_show_with_state"],
    # Numba keeps its cache beside the source file, and a script in the sandbox has no such file.
    "numba.core.caching": ["Cache.save_overload"],
    "numba.core.dispatcher": ["Dispatcher.enable_caching"],
}
# Everything in these modules does nothing. The first need a screen.
_WINDOW_MODULES = re.compile(r"tkinter\b.*|matplotlib\.backends\.backend_tkagg")
# These belong to the author's notebook or system. They are replaced only if they are not installed.
_DESK_MODULES = re.compile(r"(IPython|ipywidgets|winsound|google\.colab)\b.*|google")
_IMPORT_MACHINERY = ("importlib", "_frozen_importlib", "backcheck")
_TKINTER_NAMES = "Tk Toplevel Frame Label Button Entry Text Canvas StringVar IntVar END BOTH LEFT RIGHT TOP"
# A command that installs a package, clears the terminal or opens a window does not change a backtest.
_HARMLESS_COMMAND = re.compile(r"\b(pip3?|conda) install\b|^(clear|cls|open|xdg-open|start|pause)\b")


class Inert:
    """Stands in for a chart that was not drawn. Every call, attribute and item gives the same object."""

    def __call__(self, *_: object, **__: object) -> "Inert":
        return self

    __getattr__ = __getitem__ = __setitem__ = __add__ = __call__

    def __iter__(self) -> Any:
        return iter([self])

    def __mro_entries__(self, bases: object) -> tuple[type, ...]:
        return (_Widget,)


class _Widget(Inert):
    """The base of a class that a program derives from a stand-in, as in `class App(tkinter.Tk)`."""

    def __init__(self, *_: object, **__: object) -> None:
        pass


class _InertModules(Loader):
    """Finds and makes stand-ins for the modules whose names match `pattern`, if the program imports them."""

    def __init__(self, pattern: re.Pattern[str]) -> None:
        self._pattern = pattern

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not self._pattern.fullmatch(name):
            return None
        importer: Any = sys._getframe(1)
        while importer.f_back and str(importer.f_globals.get("__name__")).startswith(_IMPORT_MACHINERY):
            importer = importer.f_back
        return ModuleSpec(name, self, is_package=True) if audited_file(importer) is not None else None

    def exec_module(self, module: ModuleType) -> None:
        def member(name: str) -> Inert:
            if name.startswith("__"):
                raise AttributeError(name)
            return Inert()

        # Libraries use `get_ipython` and `version_info` to learn whether they run in a notebook.
        vars(module).update(__getattr__=member, get_ipython=_skip, version_info=(9, 0, 0), display=display)
        if module.__name__ == "tkinter":
            vars(module).update(__all__=_TKINTER_NAMES.split())


class _Keyboard(io.TextIOBase):
    """Stands in for standard input."""

    def __init__(self, answer: Callable[[], str]) -> None:
        self._answer = answer

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        return self._answer() + "\n"

    def read(self, size: int | None = -1, /) -> str:
        return self.readline()


def stub_interactive_io(inputs: list[str], requests: Requests) -> None:
    """Answer `input()` from `inputs`, and skip windows, charts and harmless commands.

    `requests` passes on remarks for the user, such as that an answer was missing.
    """
    answers = itertools.chain(inputs, itertools.repeat("", _MAX_EMPTY_ANSWERS))

    def answer(prompt: object = "", stream: object = None) -> str:
        if (text := next(answers, None)) is None:
            raise EOFError("input() was called again and again. Give its answers with --input.")
        if not text:
            requests.remark("input() was given an empty line; --input gives it an answer.")
        return text

    sys.stdin = _Keyboard(answer)
    vars(builtins).update(input=answer, display=display)
    vars(getpass).update(getpass=answer, getuser=lambda: "user")
    vars(webbrowser).update(open=_skip, open_new=_skip, open_new_tab=_skip, get=Inert())
    after_import("tqdm.std", lambda std: setattr(std.tqdm, "monitor_interval", 0))  # The monitor is a thread.
    after_import("tqdm", _use_plain_progress_bars)
    _stub_commands(requests)
    sys.meta_path[:] = [_InertModules(_WINDOW_MODULES), *sys.meta_path, _InertModules(_DESK_MODULES)]
    after_import("IPython.display", lambda module: setattr(module, "display", display))
    for module, paths in _SKIPPED_FUNCTIONS.items():
        after_import(module, partial(_skip_functions, paths))
    after_import("matplotlib.pyplot", _keep_backend)


def _skip(*_: object, **__: object) -> None:
    """Skip a call that would only cost time."""


def _skip_functions(paths: list[str], module: ModuleType) -> None:
    for owner, _, name in (path.rpartition(".") for path in paths):
        setattr(getattr(module, owner) if owner else module, name, _skip)


def _keep_backend(pyplot: Any) -> None:
    switch_backend = pyplot.switch_backend
    pyplot.switch_backend = lambda _: switch_backend("Agg")


def _use_plain_progress_bars(tqdm: Any) -> None:
    """Replace the progress bars for notebooks, which fail without Jupyter's widgets."""
    notebook = sys.modules["tqdm.notebook"] = tqdm.notebook = ModuleType("tqdm.notebook")
    vars(notebook).update(tqdm=tqdm.tqdm, tqdm_notebook=tqdm.tqdm, trange=tqdm.trange, tnrange=tqdm.trange)


def _stub_commands(requests: Requests) -> None:
    """Let harmless commands succeed without running. The sandbox refuses all others."""

    def is_harmless(command: Any) -> bool:
        text = " ".join(map(str, command)) if isinstance(command, list | tuple) else str(command)
        if not (harmless := _HARMLESS_COMMAND.search(text)) and audited_file(sys._getframe(2)) is not None:
            requests.remark(f"The command {text!r:.80} was not run: the sandbox has no other programs.")
        return bool(harmless)

    def unless_harmless(run: Callable[..., Any], outcome: object) -> Callable[..., Any]:
        return lambda args, *rest, **options: outcome if is_harmless(args) else run(args, *rest, **options)

    def exit_process(status: int, exit_at_once: Callable[[int], None] = os._exit) -> None:
        if audited_file(sys._getframe(1)) is not None:
            raise SystemExit(status)  # The run has yet to report.
        exit_at_once(status)

    vars(os).update(getlogin=getpass.getuser, system=unless_harmless(os.system, 0), _exit=exit_process)
    vars(subprocess).update(
        run=unless_harmless(subprocess.run, subprocess.CompletedProcess([], 0, "", "")),
        call=unless_harmless(subprocess.call, 0),
        check_call=unless_harmless(subprocess.check_call, 0),
    )
