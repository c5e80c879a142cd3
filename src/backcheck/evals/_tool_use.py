"""A conversation in which the model may run Python in the sandbox before it answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import anyio
from inspect_ai.model import ChatMessage, ChatMessageTool, ChatMessageUser
from inspect_ai.tool import ToolInfo, ToolParam, ToolParams

from backcheck.engine import Scripts
from backcheck.evals._models import Caller, Reply
from backcheck.families.quiz import Step
from backcheck.replies import extract_code
from backcheck.runs import Usage, as_text

MAX_ROUNDS = 12
_CALLS_IN_A_ROUND = 8
_OUTPUT_SHOWN = 8000

_PYTHON = ToolInfo(
    name="python",
    description="Run a Python program and get what it prints. Each run starts afresh: no variable or file "
    "is kept.",
    parameters=ToolParams(
        properties={"code": ToolParam(type="string", description="The whole program.")}, required=["code"]
    ),
)


@dataclass
class Work:
    """What a conversation has taken so far. It stands even if a later call fails."""

    usage: Usage = field(default_factory=Usage)
    steps: list[Step] = field(default_factory=list)


async def answer_with_tools(
    caller: Caller,
    messages: list[ChatMessage],
    work: Work,
    *,
    scripts: Scripts,
    files: Mapping[str, str],
    has_answer: Callable[[str], bool],
    seed: int,
) -> Reply:
    """Extends `messages` and `work`, and gives the last reply. Raises `UnscoredError` or `SandboxError`."""

    async def run(code: str) -> str:
        ran = await anyio.to_thread.run_sync(scripts.run, code, files, abandon_on_cancel=True)
        output = ran.output if len(ran.output) <= _OUTPUT_SHOWN else f"[...]\n{ran.output[-_OUTPUT_SHOWN:]}"
        if ran.error and ran.error not in output:
            output += f"\n{ran.error}"
        work.steps.append(Step(code=code, output=output.strip() or "(nothing was printed)"))
        return as_text(work.steps[-1].output)

    note = (
        f"You can run Python with the tool `python`. Its folder holds {', '.join(files)}; backtrader, "
        "pandas, numpy and scipy are installed, and there is no network."
    )
    messages[-1] = ChatMessageUser(content=f"{note}\n\n{messages[-1].text}")
    for rounds_left in reversed(range(MAX_ROUNDS + 1)):
        reply = await caller.ask(messages, seed=seed, tools=[_PYTHON], may_call=rounds_left > 0)
        work.usage += reply.usage
        messages.append(reply.message)
        if not rounds_left:
            break
        for number, call in enumerate(reply.message.tool_calls or []):
            code = call.arguments.get("code")
            if call.function != _PYTHON.name or not isinstance(code, str):
                output = 'Nothing was run. Call the tool `python` with the arguments {"code": "..."}.'
            else:
                output = await run(code) if number < _CALLS_IN_A_ROUND else "Too many calls at once; not run."
            messages.append(ChatMessageTool(content=output, tool_call_id=call.id, function=call.function))
        if not reply.message.tool_calls:
            # A model that cannot call tools writes its program in a fenced block.
            outside_code = "".join(reply.text.split("```")[::2])
            if "```" not in reply.text or has_answer(outside_code) or not (code := extract_code(reply.text)):
                break
            messages.append(ChatMessageUser(content=f"The program printed:\n{await run(code)}"))
        if rounds_left == 1:
            messages.append(ChatMessageUser(content="No more programs can be run. Give your answer now."))
    return reply
