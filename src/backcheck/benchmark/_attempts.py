"""How a family asks for an answer, without knowing whether a model, its tools or an agent gives it."""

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
    """All that a solver with tools may see. It holds nothing hidden."""

    files: Callable[[], Mapping[str, str]] = dict
    practice: Callable[[str], str] | None = None
    """Feedback on a draft answer."""
    is_answer: Callable[[str], bool] = lambda reply: True
    """Otherwise a program in the reply is run, for models that cannot call tools."""


@dataclass(frozen=True)
class Item:
    messages: Sequence[Message]
    workspace: Workspace = field(default_factory=Workspace)
    metadata: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Prompt:
    messages: Sequence[Message]
    workspace: Workspace = field(default_factory=Workspace)
    seed: int | None = None


@dataclass(frozen=True)
class Reply:
    text: str
    cut_off: bool = False
    usage: Usage = field(default_factory=Usage)


@dataclass
class Work:
    """What a conversation has taken so far. It stands even if a later call fails."""

    usage: Usage = field(default_factory=Usage)
    steps: list[Step] = field(default_factory=list)
    sent: Sent | None = None


Ask: TypeAlias = Callable[[Prompt, Work], Awaitable[Reply]]
Judge: TypeAlias = Callable[[str], Awaitable[Reply]]
"""Both raise `UnscoredError` where they get no answer."""


@dataclass
class Attempt(Generic[_Result]):
    """One entrant's go at one item. `result` holds whatever an earlier start of the run already did."""

    result: _Result
    item: Item
    _ask: Ask
    _save: Callable[[_Result], None]

    async def ask(self, messages: Sequence[Message], *, seed: int | None = None) -> Reply:
        work = Work()
        try:
            reply = await self._ask(Prompt(messages, self.item.workspace, seed), work)
        finally:
            spent = {"usage": self.result.usage + work.usage, "steps": [*self.result.steps, *work.steps]}
            self.result = self.result.model_copy(update=spent | {"sent": work.sent or self.result.sent})
        return Reply(reply.text, reply.cut_off, work.usage)

    def keep(self, **changes: object) -> None:
        """Call it after each step that costs money or time."""
        self.result = self.result.model_copy(update=changes)
        self._save(self.result)


def seed_for(*parts: object) -> int:
    return int(digest(parts), 16) % 2**31
