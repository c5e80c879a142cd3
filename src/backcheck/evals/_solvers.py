"""Has a language model answer a benchmark's prompts, either alone or with tools.

With tools, Inspect AI's `react` agent runs the conversation. The tokens used and the tool calls made are
added to a `Work` object as they happen.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import anyio
from inspect_ai.agent import Agent, AgentState, agent, react
from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageSystem, ChatMessageUser
from inspect_ai.tool import Tool, ToolDef

from backcheck.benchmark import CODE_ARGUMENT, TOOLS, Message, Prompt, Reply, Tools, Work
from backcheck.engine import Engine
from backcheck.evals._caller import Caller
from backcheck.evals._exchange import is_cut_off
from backcheck.storage import as_text


def as_chat(messages: Sequence[Message]) -> list[ChatMessage]:
    """Convert a family's messages to Inspect's."""
    message_classes = {
        "system": ChatMessageSystem,
        "user": ChatMessageUser,
        "assistant": ChatMessageAssistant,
    }
    # Some providers refuse a message with no text.
    return [
        message_classes[role](content=text if role != "assistant" else text.strip() or "(no reply)")
        for role, text in messages
    ]


@dataclass(frozen=True)
class ModelSolver:
    """Asks a model for replies, and leaves the last conversation in `transcript`."""

    caller: Caller
    temperature: float
    engine: Engine | None = None
    """Runs the code of the model's tool calls. It is None for a model without tools."""
    transcript: list[ChatMessage] = field(default_factory=list)

    async def __call__(self, prompt: Prompt, work: Work) -> Reply:
        state = AgentState(messages=as_chat(prompt.messages))
        try:
            if self.engine:
                await _ToolUse(self, self.engine, prompt, work).run(state)
            else:
                await self.step(state, prompt, work)
        finally:
            self.transcript[:] = state.messages
        return Reply(as_text(state.output.completion), is_cut_off(state.output))

    async def step(
        self,
        state: AgentState,
        prompt: Prompt,
        work: Work,
        tools: Sequence[Tool] = (),
        *,
        may_call_tools: bool = True,
    ) -> None:
        """Call the model once, and add its reply to the conversation."""
        state.output, usage, work.sent = await self.caller.generate(
            state.messages,
            seed=prompt.seed,
            temperature=self.temperature,
            tools=tools,
            may_call_tools=may_call_tools,
        )
        work.usage += usage
        work.tool_calls += len(state.output.message.tool_calls or [])
        state.messages.append(state.output.message)


class _ToolUse:
    """One conversation in which a model may call tools."""

    def __init__(self, solver: ModelSolver, engine: Engine, prompt: Prompt, work: Work) -> None:
        self._solver = solver
        self._prompt = prompt
        self._work = work
        self._tools = Tools(prompt.workspace, engine, steps=work.steps)

    async def run(self, state: AgentState) -> None:
        question = next(message for message in state.messages if message.role == "user")
        question.content = f"{await anyio.to_thread.run_sync(self._tools.note)}\n\n{question.text}"

        @agent
        def model() -> Agent:
            async def generate(state: AgentState, tools: list[Tool]) -> AgentState:
                """Call the model within the run's budget.

                Args:
                    state: The conversation.
                    tools: The tools on offer.
                """
                may_call_tools = self._tools.start_round()
                await self._solver.step(state, self._prompt, self._work, tools, may_call_tools=may_call_tools)
                return state

            return generate

        tools = list(map(self._tool, self._tools.names))
        await react(prompt=None, tools=tools, model=model(), submit=False, on_continue=self._follow_up)(state)

    def _tool(self, name: str) -> ToolDef:
        async def execute(code: str) -> str:
            return await anyio.to_thread.run_sync(self._tools.call, name, code, abandon_on_cancel=True)

        return ToolDef(
            execute, name=name, description=TOOLS[name], parameters={"code": CODE_ARGUMENT}, parallel=False
        )

    async def _follow_up(self, state: AgentState) -> bool | str:
        """Return False to end the conversation, True to continue it, or a message to continue it with."""
        has_calls = bool(state.output.message.tool_calls)
        message = await anyio.to_thread.run_sync(
            self._tools.follow_up, state.output.completion, has_calls, abandon_on_cancel=True
        )
        if message is None:
            return False
        return message or True
