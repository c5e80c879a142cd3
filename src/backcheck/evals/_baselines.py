"""Implements the provider `baseline`. Families write their baselines' replies, so only judges answer here."""

import json

from inspect_ai.model import ChatMessage, GenerateConfig, ModelAPI, ModelOutput, ModelUsage
from inspect_ai.tool import ToolChoice, ToolInfo

_VERDICTS = {"accept": True, "reject": False}


class BaselineAPI(ModelAPI):
    """A judge that accepts or rejects everything. Under any other name, its reply is empty."""

    def __init__(self, model_name: str, **_: object) -> None:
        super().__init__(model_name)

    async def generate(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> ModelOutput:
        criteria = dict.fromkeys(("indicators", "logic", "specific"), _VERDICTS.get(self.model_name))
        reply = json.dumps({"reason": f"This judge {self.model_name}s everything."} | criteria)
        output = ModelOutput.from_content(self.model_name, reply if self.model_name in _VERDICTS else "")
        output.usage = ModelUsage()
        return output

    async def count_text_tokens(self, text: str) -> int:
        return 0  # Inspect's own count would download a vocabulary.
