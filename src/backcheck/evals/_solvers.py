"""A model as a family's solver: alone, or in a workspace under Inspect's `react`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import anyio
from inspect_ai.agent import Agent, AgentState, agent, react
from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageSystem, ChatMessageUser
from inspect_ai.tool import Tool, ToolDef

from backcheck.engine import Scripts
from backcheck.evals._caller import Caller
from backcheck.evals._exchange import is_cut_off
from backcheck.families import Message, Prompt, Reply, Step, Work
from backcheck.replies import extract_code
from backcheck.runs import as_text

MAX_ROUNDS = 12
_CALLS_IN_A_ROUND = 8
_OUTPUT_SHOWN = 8000
_INSTALLED = "backtrader, pandas, numpy, scipy and scikit-learn"
_PYTHON = "Run a Python program and get what it prints. Files that it writes are kept, and variables are not."
_PRACTICE = "Try a draft answer on the practice data, and get feedback."


def as_chat(messages: Sequence[Message]) -> list[ChatMessage]:
    kinds = {"system": ChatMessageSystem, "user": ChatMessageUser, "assistant": ChatMessageAssistant}
    # Some providers refuse a message with no text.
    return [
        kinds[role](content=text if role != "assistant" else text.strip() or "(no reply)")
        for role, text in messages
    ]


@dataclass(frozen=True)
class ModelSolver:
    """With `scripts`, it has tools. `transcript` is left holding the last conversation."""

    caller: Caller
    temperature: float
    scripts: Scripts | None = None
    transcript: list[ChatMessage] = field(default_factory=list)

    async def __call__(self, prompt: Prompt, work: Work) -> Reply:
        state = AgentState(messages=as_chat(prompt.messages))
        try:
            if self.scripts:
                await _ToolUse(self, self.scripts, prompt, work).run(state)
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
        may_call: bool = True,
    ) -> None:
        state.output, usage, work.sent = await self.caller.generate(
            state.messages, seed=prompt.seed, temperature=self.temperature, tools=tools, may_call=may_call
        )
        work.usage += usage
        state.messages.append(state.output.message)


class _ToolUse:
    def __init__(self, solver: ModelSolver, scripts: Scripts, prompt: Prompt, work: Work) -> None:
        self._solver, self._scripts, self._prompt, self._work = solver, scripts, prompt, work
        self._files: Mapping[str, str] = {}
        self._written: dict[str, str] = {}
        self._rounds_left, self._calls_left = MAX_ROUNDS + 1, 0

    async def run(self, state: AgentState) -> None:
        workspace = self._prompt.workspace
        self._files = await anyio.to_thread.run_sync(workspace.files)
        held = ", ".join(self._files) or "no files"
        note = (
            f"You can run Python with the tool `python`. Its folder holds {held}; "
            f"{_INSTALLED} are installed, and there is no network."
        )
        tools = [self._tool("python", _PYTHON, self._python)]
        if workspace.practice:
            note += " The tool `practice` gives feedback on a draft. Your last reply is the one graded."
            tools.append(self._tool("practice", _PRACTICE, workspace.practice))
        first = next(each for each in state.messages if each.role == "user")
        first.content = f"{note}\n\n{first.text}"

        @agent
        def model() -> Agent:
            async def generate(state: AgentState, tools: list[Tool]) -> AgentState:
                """Call the model within the run's budget.

                Args:
                    state: The conversation.
                    tools: Those on offer.
                """
                self._rounds_left -= 1
                self._calls_left = _CALLS_IN_A_ROUND if self._rounds_left else 0
                await self._solver.step(
                    state, self._prompt, self._work, tools, may_call=self._rounds_left > 0
                )
                return state

            return generate

        await react(prompt=None, tools=tools, model=model(), submit=False, on_continue=self._go_on)(state)

    def _tool(self, name: str, description: str, work: Callable[[str], str]) -> ToolDef:
        async def execute(code: str) -> str:
            return await self._call(work, code)

        return ToolDef(
            execute,
            name=name,
            description=description,
            parameters={"code": "The whole program."},
            parallel=False,
        )

    async def _call(self, work: Callable[[str], str], code: str) -> str:
        if self._calls_left <= 0:
            return "Too many calls; this one was not run."
        self._calls_left -= 1
        output = (await anyio.to_thread.run_sync(work, code, abandon_on_cancel=True)).strip()
        self._work.steps.append(Step(code=code, output=output or "(nothing was printed)"))
        return self._work.steps[-1].output

    def _python(self, code: str) -> str:
        ran = self._scripts.run(code, self._files, written=self._written)
        if ran.report.written is not None:
            self._written = ran.report.written
        output = ran.output if len(ran.output) <= _OUTPUT_SHOWN else f"[...]\n{ran.output[-_OUTPUT_SHOWN:]}"
        return f"{output}\n{ran.error}" if ran.error and ran.error not in output else output

    async def _go_on(self, state: AgentState) -> bool | str:
        text, said = state.output.completion, []
        if not self._rounds_left:
            return False
        if not state.output.message.tool_calls:
            # A model that cannot call tools writes its program in a fenced block.
            if (
                "```" not in text
                or self._prompt.workspace.is_answer(text)
                or not (code := extract_code(text))
            ):
                return False
            said.append(f"The program printed:\n{await self._call(self._python, code)}")
        if self._rounds_left == 1:
            said.append("No more programs can be run. Give your answer now.")
        return "\n\n".join(said) or True
