"""What surrounds each request to a provider: one try, a time limit, and no key in what comes back."""

from typing import Any

import anyio
from inspect_ai.model import ChatMessage, GenerateConfig, Model, ModelOutput
from inspect_ai.tool import ToolChoice, ToolInfo

from backcheck.errors import UnscoredError
from backcheck.evals._exchange import annotate

_USUAL_CALL_TIMEOUT = 600
# These compute on this machine, so they are slow when it is busy, and have no server that could hang.
_IN_THIS_PROCESS = ("local/", "hf/", "baseline/")


class NoAnswerError(UnscoredError):
    """Inspect does not know it, and so does not try again, which would multiply the wait."""


def guarded(model: Model, call_timeout: float | None = None) -> Model:
    """The same model. A second call changes nothing."""
    if "generate" in vars(model.api):
        return model
    generate = model.api.generate
    usual = None if str(model).startswith(_IN_THIS_PROCESS) else _USUAL_CALL_TIMEOUT

    async def request(
        input: list[ChatMessage],
        tools: list[ToolInfo],
        tool_choice: ToolChoice,
        config: GenerateConfig,
    ) -> Any:
        limit = call_timeout or (None if config.attempt_timeout or config.batch else usual)
        try:
            # vllm/ starts its server inside the first call, which can take far longer than a reply.
            if start_server := getattr(model.api, "_ensure_server_started", None):
                await start_server()
            _leave_retries_and_time_to_us(model.api)
            with anyio.move_on_after(limit) as waiting:
                result = await generate(input, tools, tool_choice, config)
        except Exception as error:
            _hide_key(error, model)
            raise
        if waiting.cancelled_caught:
            raise NoAnswerError(f"it timed out with no answer in {limit:g} s; see --call-timeout")
        output, call = result if isinstance(result, tuple) else (result, None)
        if call:
            call.response = without_key(call.response, model)
        if isinstance(output, ModelOutput):
            annotate(output, call, config)
            if call and call.error and not output.empty:  # Its text is the server's error.
                output.message.content = output.completion = without_key(output.completion, model)
                output.choices[0].stop_details = None
        else:
            _hide_key(output, model)
        return result

    model.api.generate = request  # type: ignore[method-assign]
    return model


def without_key(value: Any, model: Model) -> Any:
    key = model.api.api_key
    if isinstance(value, dict):
        return {name: without_key(each, model) for name, each in value.items()}
    return value.replace(key, "[key]") if isinstance(value, str) and key and len(key) >= 8 else value


def _hide_key(error: BaseException | None, model: Model) -> None:
    """Servers quote the key that they refuse, and Inspect would write their words to its log."""
    while error is not None:
        error.args = tuple(without_key(each, model) for each in error.args)
        vars(error).update({name: without_key(value, model) for name, value in vars(error).items()})
        error = error.__cause__ or error.__context__


def _leave_retries_and_time_to_us(api: Any) -> None:
    """SDKs try thrice inside each of Inspect's tries. Done at each request, as Inspect may renew a client."""
    client: Any = getattr(api, "client", None)
    session = getattr(api, "session", None)
    if session and hasattr(session, "set_config_variable"):  # Bedrock makes a client for each request.
        session.set_config_variable("max_attempts", 1)
    if isinstance(getattr(client, "max_retries", None), int):
        client.max_retries = 0
    # OpenAI's own 600 s would cut a longer limit short. Other SDKs choose whether to stream by theirs.
    if type(client).__module__.startswith("openai") and getattr(client.timeout, "read", None):
        client.timeout = type(client.timeout)(None, connect=client.timeout.connect)
