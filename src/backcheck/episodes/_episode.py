"""Runs one row of a training corpus as a conversation with tools, in OpenAI's chat format."""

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
    completion_text,
    family_of_source,
    process_grading,
    score_completion,
    workspace_engine,
)
from backcheck.errors import InputError


class Episode:
    """Gives a model one row of a corpus, with the same tools as `backcheck eval --tools`.

    Send the model `messages()` and `tools`. Pass each reply to `step`, until `step` returns no messages.
    Then call `score`. Only `score` uses the price series that are reserved for grading. The `practice` tool
    gives the model feedback on separate price series.

    Args:
        row: A row of a corpus, with its `data_source`, `prompt` and `reward_model`.
        state: The tools' state, for a trainer that creates a new `Episode` for each tool call.
    """

    def __init__(self, row: Mapping[str, Any], *, state: ToolState | None = None) -> None:
        try:
            self._data_source = row["data_source"]
            self._ground_truth = str(row["reward_model"]["ground_truth"])
            self._prompt = [
                {"role": message["role"], "content": str(message["content"])} for message in row["prompt"]
            ]
            self._user_message_index = [message["role"] for message in self._prompt].index("user")
        except (KeyError, TypeError, ValueError):
            raise InputError(
                "An episode needs a corpus's row, with data_source, reward_model and a prompt of messages."
            ) from None
        workspace = family_of_source(self._data_source).row_workspace(
            self._ground_truth,
            self._prompt[self._user_message_index]["content"],
            partial(process_grading, explains=True),
        )
        self._tools = Tools(workspace, workspace_engine(), state=state or ToolState())

    @property
    def tools(self) -> list[dict[str, Any]]:
        """Return the tools' JSON schemas."""
        code_schema = {"type": "string", "description": CODE_ARGUMENT}
        parameters = {"type": "object", "properties": {"code": code_schema}, "required": ["code"]}
        return [
            {
                "type": "function",
                "function": {"name": name, "description": TOOLS[name], "parameters": parameters},
            }
            for name in self._tools.names
        ]

    def note(self) -> str:
        """Return the text that tells the model about its tools and files."""
        return self._tools.note()

    def messages(self) -> list[dict[str, str]]:
        """Return the messages that open the conversation: the row's prompt, with `note()` added."""
        messages = [dict(message) for message in self._prompt]
        messages[self._user_message_index]["content"] = (
            f"{self.note()}\n\n{messages[self._user_message_index]['content']}"
        )
        return messages

    def call(self, tool: str, code: str) -> str:
        """Run one tool and return its output, for a trainer with its own loop. A bad call never raises."""
        return self._tools.call(tool, code)

    def step(self, message: Mapping[str, Any]) -> list[dict[str, str]]:
        """Run the model's tool calls and return the messages to send next, or [] after its final answer."""
        if not isinstance(message, Mapping):
            raise InputError("A step takes the model's message as a dictionary, with content or tool_calls.")
        if not self._tools.start_round():
            return []
        calls = [call for call in as_list(message.get("tool_calls")) if isinstance(call, Mapping)]
        outputs = [
            {
                "role": "tool",
                "tool_call_id": call.get("id", ""),
                "content": self._run_tool_call(call.get("function") or call),
            }
            for call in calls
        ]
        follow_up = self._tools.follow_up(completion_text(message.get("content")), bool(calls))
        return [*outputs, {"role": "user", "content": follow_up}] if follow_up else outputs

    def score(self, reply: Any, weights: Mapping[str, float] | None = None) -> dict[str, float]:
        """Score the model's last reply, in the form of `backcheck.rewards.compute_score_parts`."""
        return score_completion(self._data_source, self._ground_truth, reply).numbers(weights)

    def _run_tool_call(self, function: Mapping[str, Any]) -> str:
        arguments = function.get("arguments")
        try:
            arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
        except (ValueError, RecursionError):
            return "The call's arguments are not valid JSON, so nothing was run."
        code = arguments.get("code") if isinstance(arguments, Mapping) else None
        return self._tools.call(function.get("name"), code)
