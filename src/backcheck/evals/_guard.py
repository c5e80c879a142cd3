"""Wraps each request that Inspect AI makes to a model's provider.

The wrapper adds a time limit, turns off the SDK's own retries, and removes the API key from responses and
errors.
"""

from typing import Any

import anyio
from inspect_ai.model import ChatMessage, GenerateConfig, Model, ModelAPI, ModelOutput
from inspect_ai.tool import ToolChoice, ToolInfo

from backcheck.errors import UnscoredError
from backcheck.evals._exchange import annotate, is_prompt_too_long

_DEFAULT_CALL_TIMEOUT = 600  # In seconds. It is the limit that OpenAI's SDK has by default.
# These providers get no default time limit. They use no server, and are slow on a busy machine.
_IN_PROCESS_PROVIDERS = ("local/", "hf/", "baseline/")
_MIN_KEY_LENGTH = 8  # A shorter key is a placeholder, such as "none", and may occur in ordinary text.


class CallTimeoutError(UnscoredError):
    """A provider gave no answer in time. Inspect does not retry after this error."""


def guard_requests(model: Model, call_timeout: float | None = None) -> Model:
    """Wrap the model's requests in place, unless they are wrapped already, and return the model."""
    if "generate" in vars(model.api):  # Only our wrapper is an instance attribute.
        return model
    generate = model.api.generate

    async def request(
        input: list[ChatMessage],
        tools: list[ToolInfo],
        tool_choice: ToolChoice,
        config: GenerateConfig,
    ) -> Any:
        limit = call_timeout or _default_timeout(model, config)
        try:
            # vllm/ starts its server inside the first call, which can take far longer than a reply.
            if start_server := getattr(model.api, "_ensure_server_started", None):
                await start_server()
            _disable_sdk_retries_and_timeout(model.api)
            with anyio.move_on_after(limit) as timer:
                result = await generate(input, tools, tool_choice, config)
        except Exception as error:
            _hide_key(error, model)
            raise
        if timer.cancelled_caught:
            raise CallTimeoutError(
                f"it timed out with no answer in {limit:g} s; see --call-timeout and --max-connections"
            )
        output, call = result if isinstance(result, tuple) else (result, None)
        if isinstance(output, Exception) and is_prompt_too_long(output):
            output = ModelOutput.from_content(model.name, str(output), stop_reason="model_length")
        if call:
            call.response = without_key(call.response, model)
        if isinstance(output, ModelOutput):
            annotate(output, call, config)
            if call and call.error and not output.empty:  # The output's text is the server's error.
                output.message.content = output.completion = without_key(output.completion, model)
                output.choices[0].stop_details = None
        else:  # Inspect's providers may return an exception in place of an output.
            _hide_key(output, model)
        return (output, call) if call else output

    model.api.generate = request  # type: ignore[method-assign]
    return model


def without_key(value: Any, model: Model) -> Any:
    """Return a string or a dictionary with the model's API key blanked out."""
    key = model.api.api_key
    if isinstance(value, dict):
        return {name: without_key(item, model) for name, item in value.items()}
    if isinstance(value, str) and key and len(key) >= _MIN_KEY_LENGTH:
        return value.replace(key, "[key]")
    return value


def _default_timeout(model: Model, config: GenerateConfig) -> float | None:
    # A batch may take a day, and `attempt_timeout` is a limit that Inspect itself enforces.
    if config.batch or config.attempt_timeout or str(model).startswith(_IN_PROCESS_PROVIDERS):
        return None
    return _DEFAULT_CALL_TIMEOUT


def _hide_key(error: BaseException | None, model: Model) -> None:
    """Blank the API key in an error and its causes.

    A server may echo a rejected key in its error message, and Inspect writes errors to its log.
    """
    while error is not None:
        error.args = tuple(without_key(argument, model) for argument in error.args)
        vars(error).update(without_key(vars(error), model))
        error = error.__cause__ or error.__context__


def _disable_sdk_retries_and_timeout(api: ModelAPI) -> None:
    """Leave retries to Inspect. This runs before each request, because Inspect may renew a client."""
    client: Any = getattr(api, "client", None)
    session: Any = getattr(api, "session", None)
    if hasattr(session, "set_config_variable"):  # Bedrock makes a client from its session for each request.
        session.set_config_variable("max_attempts", 1)
    if isinstance(getattr(client, "max_retries", None), int):
        client.max_retries = 0
    # Remove OpenAI's timeout, which would cut a longer --call-timeout short. Other SDKs keep their timeouts,
    # because they use them to decide whether a request must be streamed.
    if type(client).__module__.startswith("openai") and getattr(client.timeout, "read", None):
        client.timeout = type(client.timeout)(None, connect=client.timeout.connect)
