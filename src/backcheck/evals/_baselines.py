"""Implements the Inspect AI model provider `baseline`, whose answers need no language model.

Only the judges `baseline/accept` and `baseline/reject` reply through it. Each benchmark family writes the
replies of its other baselines itself.
"""

import json

from inspect_ai.model import ChatMessage, GenerateConfig, ModelAPI, ModelOutput, ModelUsage
from inspect_ai.tool import ToolChoice, ToolInfo

_ACCEPTS_BY_JUDGE = {"accept": True, "reject": False}


class BaselineAPI(ModelAPI):
    """A judge that accepts or rejects everything. Under any other name, its reply is empty."""

    def __init__(self, model_name: str, **_: object) -> None:
        super().__init__(model_name)

    async def generate(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> ModelOutput:
        criteria = dict.fromkeys(("indicators", "logic", "specific"), _ACCEPTS_BY_JUDGE.get(self.model_name))
        reply = json.dumps({"reason": f"This judge {self.model_name}s everything."} | criteria)
        output = ModelOutput.from_content(
            self.model_name, reply if self.model_name in _ACCEPTS_BY_JUDGE else ""
        )
        output.usage = ModelUsage()
        return output

    async def count_text_tokens(self, text: str) -> int:
        return 0  # Inspect's default method would download a tokenizer.
