"""Runs a model's tool calls, with the same limits in evaluation and in training.

The tools work on a task's workspace, which is its public files and its feedback on draft answers.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from backcheck.benchmark._attempts import Workspace
from backcheck.benchmark._results import Step
from backcheck.engine import Engine
from backcheck.replies import extract_code
from backcheck.storage import as_text

# A round is one reply in which the model may call tools.
MAX_ROUNDS = 12
TOOLS = {
    "python": (
        "Run a Python program and get what it prints. Files that it writes are kept, and variables are not."
    ),
    "practice": "Try a draft answer on the practice data, and get feedback.",
}
CODE_ARGUMENT = "The whole program."
"""The description of `code`, which is each tool's only argument."""
INSTALLED = ("backtrader", "pandas", "numpy", "scipy", "scikit-learn")
"""The packages that the model is told that it can import."""
_MAX_CALLS_PER_ROUND = 8
# Only the end of a longer output is shown, to spare the model's context.
_MAX_OUTPUT_CHARACTERS = 8000
# Models often end a program with a bare expression, as in a notebook, and then send it again unchanged.
_NO_OUTPUT = "(nothing was printed; use print to see a value)"


@dataclass
class ToolState:
    """The state holds everything that lasts from one tool call to the next."""

    rounds_left: int = MAX_ROUNDS + 1
    """The number of replies that the model has left. The last reply is the answer, and may call no tool."""
    calls_left: int = MAX_ROUNDS * _MAX_CALLS_PER_ROUND
    """The tool calls left in this round.

    A trainer with its own loop never calls `start_round`, so the initial value is the total for all rounds.
    """
    written: dict[str, str] = field(default_factory=dict)
    """The files that the model's programs have written, by name."""


@dataclass
class Tools:
    """The tools of one conversation. Each call is recorded in `steps`."""

    workspace: Workspace
    engine: Engine
    steps: list[Step] = field(default_factory=list)
    state: ToolState = field(default_factory=ToolState)

    @property
    def names(self) -> list[str]:
        return list(TOOLS) if self.workspace.practice else ["python"]

    def note(self) -> str:
        """Return the description of the tools that goes into the first prompt."""
        file_names = ", ".join(self._files) or "no files"
        note = (
            f"You can run Python with the tool `python`. Its folder holds {file_names}; "
            f"{', '.join(INSTALLED[:-1])} and {INSTALLED[-1]} are installed, and there is no network."
        )
        if self.workspace.practice:
            note += " The tool `practice` gives feedback on a draft. Your last reply is the one graded."
        return note

    def start_round(self) -> bool:
        """Count one reply of the model's, and return whether that reply may call tools."""
        self.state.rounds_left = max(self.state.rounds_left - 1, 0)
        self.state.calls_left = _MAX_CALLS_PER_ROUND if self.state.rounds_left else 0
        return self.state.rounds_left > 0

    def call(self, name: object, code: object) -> str:
        """Run a tool and return its output. Raises `UnscoredError` or `SandboxError` for an error of ours."""
        if name not in self.names:
            return f"There is no tool named {name!r:.40} here. Choose from: {', '.join(self.names)}."
        if not isinstance(code, str):
            return "The tool takes one argument, `code`, which is text."
        if self.state.calls_left <= 0:
            return "Too many calls; this one was not run."
        self.state.calls_left -= 1
        tool = self.workspace.practice if name == "practice" and self.workspace.practice else self._run_python
        output = tool(as_text(code)).strip()
        self.steps.append(Step(code=code, output=output or _NO_OUTPUT))
        return self.steps[-1].output

    def follow_up(self, reply: str, has_calls: bool) -> str | None:
        """Return the text to send after the tool outputs, which may be "". None means the reply is final."""
        messages = []
        if not self.state.rounds_left:
            return None
        if not has_calls:
            # A model that cannot call tools writes its program in a fenced block.
            if "```" not in reply or self.workspace.is_answer(reply) or not (code := extract_code(reply)):
                return None
            messages.append(f"The program printed:\n{self.call('python', code)}")
        if self.state.rounds_left == 1:
            messages.append("No more programs can be run. Give your answer now.")
        return "\n\n".join(messages)

    @cached_property
    def _files(self) -> Mapping[str, str]:
        return self.workspace.files()

    def _run_python(self, code: str) -> str:
        run = self.engine.run_program(code, self._files, written=self.state.written)
        if run.report.written is not None:
            self.state.written = run.report.written
        output = (
            run.output
            if len(run.output) <= _MAX_OUTPUT_CHARACTERS
            else f"[...]\n{run.output[-_MAX_OUTPUT_CHARACTERS:]}"
        )
        return f"{output}\n{run.error}" if run.error and run.error not in output else output
