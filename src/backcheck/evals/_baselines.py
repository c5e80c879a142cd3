"""Implements the Inspect AI model provider `baseline`, whose answers need no language model.

A judge is a model that assesses an answer. This provider replies only for the judges `baseline/accept` and
`baseline/reject`. For any other baseline, the benchmark's own code supplies the reply.
"""

import json

from inspect_ai.model import ChatMessage, GenerateConfig, ModelAPI, ModelOutput, ModelUsage
from inspect_ai.tool import ToolChoice, ToolInfo

_VERDICT_BY_JUDGE_NAME = {"accept": True, "reject": False}


class BaselineAPI(ModelAPI):
    """A judge that accepts or rejects everything. Under any other name, its reply is empty."""

    def __init__(self, model_name: str, **_: object) -> None:
        super().__init__(model_name)

    async def generate(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> ModelOutput:
        criteria = dict.fromkeys(
            ("indicators", "logic", "specific"), _VERDICT_BY_JUDGE_NAME.get(self.model_name)
        )
        reply = json.dumps({"reason": f"This judge {self.model_name}s everything."} | criteria)
        output = ModelOutput.from_content(
            self.model_name, reply if self.model_name in _VERDICT_BY_JUDGE_NAME else ""
        )
        output.usage = ModelUsage()
        return output

    async def count_text_tokens(self, text: str) -> int:
        return 0  # Inspect's default method would download a tokenizer.
