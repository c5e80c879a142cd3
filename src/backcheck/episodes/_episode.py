"""One row as a conversation, in OpenAI's chat format."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from backcheck.benchmark import (
    CODE_ARGUMENT,
    TOOLS,
    Tools,
    ToolState,
    as_list,
    family_of_source,
    grading_here,
    scored,
    scripts_here,
    text_of,
)
from backcheck.errors import InputError


class Episode:
    """A row with the tools and practice feedback that `eval --tools` gives. Only `score` sees what is hidden.

    Send a model `messages()` and `tools`, and give each of its replies to `step`, until that gives nothing.

    Args:
        row: Of a corpus, with its `data_source`, `prompt` and `reward_model`.
        state: For a trainer that keeps it between calls, and makes the episode anew for each.
    """

    def __init__(self, row: Mapping[str, Any], *, state: ToolState | None = None) -> None:
        try:
            self._source, self._truth = row["data_source"], str(row["reward_model"]["ground_truth"])
            self._prompt = [{"role": each["role"], "content": str(each["content"])} for each in row["prompt"]]
            self._asked = [each["role"] for each in self._prompt].index("user")
        except (KeyError, TypeError, ValueError):
            raise InputError(
                "An episode needs a corpus's row, with data_source, reward_model and a prompt of messages."
            ) from None
        workspace = family_of_source(self._source).workspace_in(
            self._truth, self._prompt[self._asked]["content"], partial(grading_here, explains=True)
        )
        self._tools = Tools(workspace, scripts_here(), state=state or ToolState())

    @property
    def tools(self) -> list[dict[str, Any]]:
        """Their JSON schemas."""
        code = {"type": "string", "description": CODE_ARGUMENT}
        takes = {"type": "object", "properties": {"code": code}, "required": ["code"]}
        return [
            {"type": "function", "function": {"name": name, "description": TOOLS[name], "parameters": takes}}
            for name in self._tools.names
        ]

    def note(self) -> str:
        """What the model is told of its tools and files."""
        return self._tools.note()

    def messages(self) -> list[dict[str, str]]:
        """Those that open the conversation: the row's prompt, with the note."""
        messages = [dict(each) for each in self._prompt]
        messages[self._asked]["content"] = f"{self.note()}\n\n{messages[self._asked]['content']}"
        return messages

    def call(self, tool: str, code: str) -> str:
        """One tool's output, for a trainer that runs the conversation itself. A bad call never raises."""
        return self._tools.call(tool, code)

    def step(self, message: Mapping[str, Any]) -> list[dict[str, str]]:
        """The messages that follow one of the model's. There are none once that is its answer."""
        if not isinstance(message, Mapping):
            raise InputError("A step takes the model's message as a dictionary, with content or tool_calls.")
        if not self._tools.start_round():
            return []
        calls = [each for each in as_list(message.get("tool_calls")) if isinstance(each, Mapping)]
        outputs = [
            {
                "role": "tool",
                "tool_call_id": each.get("id", ""),
                "content": self._output(each.get("function") or each),
            }
            for each in calls
        ]
        said = self._tools.follow_up(text_of(message.get("content")), bool(calls))
        return [*outputs, {"role": "user", "content": said}] if said else outputs

    def score(self, reply: Any, weights: Mapping[str, float] | None = None) -> dict[str, float]:
        """Of the model's last reply, as `backcheck.rewards.compute_score_parts` gives it."""
        return scored(self._source, self._truth, reply).numbers(weights)

    def _output(self, function: Mapping[str, Any]) -> str:
        arguments = function.get("arguments")
        try:
            arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
        except (ValueError, RecursionError):
            return "The call's arguments are not valid JSON, so nothing was run."
        code = arguments.get("code") if isinstance(arguments, Mapping) else None
        return self._tools.call(function.get("name"), code)
