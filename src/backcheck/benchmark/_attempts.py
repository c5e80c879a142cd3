"""Defines the types through which a benchmark asks for answers, whoever gives them.

An item is one task or question. The solver, or entrant, is the language model or command-line agent that
answers it. A judge is a model that assesses an answer. Usage is a count of calls, tokens and seconds.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, NamedTuple, TypeAlias, TypeVar

from backcheck.benchmark._results import Result, Step
from backcheck.storage import Sent, Usage, digest

_Result = TypeVar("_Result", bound=Result)


class Message(NamedTuple):
    role: Literal["system", "user", "assistant"]
    text: str


@dataclass(frozen=True)
class Workspace:
    """A workspace holds the public files and the practice feedback that a solver with tools may use."""

    files: Callable[[], Mapping[str, str]] = dict
    """A function that returns the text of each file, by name."""
    practice: Callable[[str], str] | None = None
    """A function that returns feedback on a draft answer."""
    is_answer: Callable[[str], bool] = lambda reply: True
    """A function that tells whether a reply is a final answer.

    If the reply is not, the program in it is run as a tool call. This helps models that cannot call tools.
    """


@dataclass(frozen=True)
class Item:
    """One task or question: its opening messages, its workspace, and labels for Inspect AI's logs."""

    messages: Sequence[Message]
    workspace: Workspace = field(default_factory=Workspace)
    metadata: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Prompt:
    """One request to a solver: the conversation so far, the workspace, and a seed for sampling."""

    messages: Sequence[Message]
    workspace: Workspace = field(default_factory=Workspace)
    seed: int | None = None


@dataclass(frozen=True)
class Reply:
    text: str
    cut_off: bool = False
    """True if the token limit ended the reply."""
    usage: Usage = field(default_factory=Usage)


@dataclass
class Work:
    """The usage and tool calls of one conversation.

    They are updated in place, so that they are still recorded if a later call to the model fails.
    """

    usage: Usage = field(default_factory=Usage)
    steps: list[Step] = field(default_factory=list)
    tool_calls: int = 0
    sent: Sent | None = None
    """The generation settings that the last request carried."""


Ask: TypeAlias = Callable[[Prompt, Work], Awaitable[Reply]]
"""A function that asks a solver, and adds the usage to the `Work`.

It raises `UnscoredError` if the solver gives no reply.
"""
Judge: TypeAlias = Callable[[str], Awaitable[Reply]]
"""A function that asks a judge, and raises `UnscoredError` if it gets no reply."""


@dataclass
class Attempt(Generic[_Result]):
    """An attempt is one entrant's try at one item. In a resumed run, `result` starts with the stored work."""

    result: _Result
    item: Item
    _ask: Ask
    _save: Callable[[_Result], None]

    async def ask(self, messages: Sequence[Message], *, seed: int | None = None) -> Reply:
        """Ask the solver, and add the call's usage and tool steps to `result`."""
        work = Work()
        try:
            reply = await self._ask(Prompt(messages, self.item.workspace, seed), work)
        finally:
            totals = {
                "usage": self.result.usage + work.usage,
                "steps": [*self.result.steps, *work.steps],
                "tool_calls": self.result.tool_calls + work.tool_calls,
                "sent": work.sent or self.result.sent,
            }
            self.result = self.result.model_copy(update=totals)
        return Reply(reply.text, reply.cut_off, work.usage)

    def keep(self, **changes: object) -> None:
        """Update `result` and save it. Call this after each step that costs money or time."""
        self.result = self.result.model_copy(update=changes)
        self._save(self.result)


def seed_for(*parts: object) -> int:
    """Return a repeatable sampling seed that fits the 32-bit integers of providers' APIs."""
    return int(digest(parts), 16) % 2**31
