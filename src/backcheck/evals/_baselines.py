"""The provider `baseline`: answers that cost nothing, and show what a score is worth."""

import json

from inspect_ai.model import ChatMessage, GenerateConfig, ModelAPI, ModelOutput, ModelUsage
from inspect_ai.tool import ToolChoice, ToolInfo
from inspect_ai.util import store

from backcheck.errors import InputError
from backcheck.families.codegen import BASELINES

REFERENCE_KEY = "backcheck_reference"
"""Where a sample's store holds its reference solution. No message ever does."""

_REPLIES = {name: f"```python\n{code}```" for name, code in BASELINES.items()} | {
    name: json.dumps(
        {"reason": f"This judge {name}s everything."}
        | dict.fromkeys(("indicators", "logic", "specific"), verdict)
    )
    for name, verdict in (("accept", True), ("reject", False))
}


class BaselineAPI(ModelAPI):
    def __init__(self, model_name: str, **_: object) -> None:
        if model_name not in (names := ["reference", *_REPLIES]):
            raise InputError(f"There is no baseline/{model_name}. The baselines are {', '.join(names)}.")
        super().__init__(model_name)

    async def generate(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> ModelOutput:
        reply = _REPLIES.get(self.model_name) or store().get(REFERENCE_KEY)
        if reply is None:
            raise InputError("only generated tasks have reference solutions")
        output = ModelOutput.from_content(self.model_name, reply)
        output.usage = ModelUsage()
        return output

    async def count_text_tokens(self, text: str) -> int:
        return 0  # Inspect's own count would download a vocabulary.
