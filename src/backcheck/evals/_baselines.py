"""The provider `baseline`: fixed answers that cost nothing."""

from inspect_ai.model import ChatMessage, GenerateConfig, ModelAPI, ModelOutput, ModelUsage
from inspect_ai.tool import ToolChoice, ToolInfo

from backcheck.codegen import BASELINES
from backcheck.errors import InputError


class BaselineAPI(ModelAPI):
    def __init__(self, model_name: str, **_: object) -> None:
        if model_name not in BASELINES:
            raise InputError(f"There is no baseline/{model_name}. The baselines are {', '.join(BASELINES)}.")
        super().__init__(model_name)

    async def generate(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> ModelOutput:
        output = ModelOutput.from_content(self.model_name, f"```python\n{BASELINES[self.model_name]}```")
        output.usage = ModelUsage()
        return output

    async def count_text_tokens(self, text: str) -> int:
        return 0  # Inspect's own count would download a vocabulary.
