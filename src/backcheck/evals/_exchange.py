"""Extracts details that Inspect AI's output omits from a model provider's raw request and response.

The details are the generation settings that were really sent, the reply's finish reason, and the time that
the provider spent. The code calls a finish reason, such as "stop" or "length", an ending.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from inspect_ai.model import GenerateConfig, ModelCall, ModelOutput

from backcheck.storage import Sent

COMPUTE_SECONDS = "backcheck_seconds"
"""The metadata field that says how long a reply took to compute, if the provider tells."""
_NOTES_KEY = "backcheck"

# Maps each setting to the names that providers use for it, in lower case and without underscores.
_SETTING_ALIASES = {
    "temperature": ("temperature",),
    "seed": ("seed", "randomseed"),
    "max_tokens": ("maxtokens", "maxcompletiontokens", "maxoutputtokens", "maxnewtokens"),
    "top_p": ("topp", "p"),
    "top_k": ("topk", "k"),
    "frequency_penalty": ("frequencypenalty",),
    "presence_penalty": ("presencepenalty",),
    "reasoning_effort": ("reasoningeffort", "effort", "thinkinglevel", "budgettokens", "thinkingbudget"),
    "reasoning_tokens": ("budgettokens", "thinkingbudget", "reasoningtokens"),
    "verbosity": ("verbosity",),
}
# These fields of a request hold the conversation, differ from call to call, or may hold an API key.
_NOT_SETTINGS = (
    *("messages", "input", "contents", "prompt"),
    *("system", "systemmessage", "systeminstruction", "instructions"),
    *("model", "tools", "toolchoice", "toolconfig", "extraheaders", "httpoptions", "metadata"),
    *_SETTING_ALIASES["seed"],
)
_IN_PROCESS_SETTINGS = ("temperature", "seed", "max_tokens")

# These are providers' endings, in lower case and without underscores.
_FINISHED = ("stop", "stopsequence", "end", "endturn", "eos", "eostoken", "complete", "completed", "normal")
_CALLED_A_TOOL = ("toolcalls", "toolcall", "tooluse", "functioncall")
_AT_TOKEN_LIMIT = ("length", "maxlength", *_SETTING_ALIASES["max_tokens"])
# Gemini and Bedrock give these endings when the model's tool call is unusable, which is the model's failure.
_BAD_TOOL_CALL = ("malformedfunctioncall", "unexpectedtoolcall", "malformedtooluse")
# Inspect knows OpenAI's code for a prompt that is too long, but not the words of llama.cpp or of vLLM.
_PROMPT_TOO_LONG = re.compile(r"exceeds the available context size|maximum context length")


def annotate(output: ModelOutput, call: ModelCall | None, config: GenerateConfig) -> None:
    """Add notes on the raw exchange to the output's metadata. An in-process model has no `call`."""
    request = call.request if call else {name: getattr(config, name) for name in _IN_PROCESS_SETTINGS}
    response = call.response if call and call.response else {}
    sent = {
        name: _find_field(request, aliases, int | float | str) for name, aliases in _SETTING_ALIASES.items()
    }
    choices = response.get("choices") or response.get("candidates")
    choice = choices[0] if isinstance(choices, list) and choices else response
    notes = {
        "sent": sent,
        "settings": _settings_in(request),
        # The settings that were requested but that Inspect did not send to this provider.
        "dropped": [name for name in sent if sent[name] is None and getattr(config, name) is not None],
        "ending": _find_field(choice, ("finishreason", "stopreason"), str),
        # OpenRouter's finish reason may say only "error", while this field has the original reason.
        "native_ending": _find_field(choice, ("nativefinishreason",), str),
        "is_error": bool(call and call.error),
    }
    output.metadata = (output.metadata or {}) | {_NOTES_KEY: notes}
    # A call also waits in llama.cpp's server, behind our other calls. The server's timings leave that out.
    milliseconds = [_find_field(response, (name,), int | float) for name in ("promptms", "predictedms")]
    if None not in milliseconds:
        output.metadata[COMPUTE_SECONDS] = sum(milliseconds) / 1000


def call_seconds(output: ModelOutput) -> float:
    """Return the provider's own time for a call, without retries or the wait for a free connection."""
    return float((output.metadata or {}).get(COMPUTE_SECONDS, output.time or 0))


def is_prompt_too_long(error: BaseException) -> bool:
    """Return whether a provider's error says that the prompt does not fit the model's context."""
    return bool(_PROMPT_TOO_LONG.search(str(error)))


def provider_refusal(output: ModelOutput) -> str | None:
    """Return why the provider refused the prompt, if it did. Inspect presents a refusal as a reply."""
    if output.empty:
        return None
    if output.stop_reason == "content_filter":
        cause = "the provider's content filter stopped it"
    # `model_length` with output tokens is a reply that was cut off. With none, the prompt was too long.
    elif output.stop_reason == "model_length" and not (output.usage and output.usage.output_tokens):
        cause = "the prompt is over the model's context length"
    else:
        return None
    return f"{cause}: {output.completion}" if output.completion and not output.usage else cause


def provider_error(output: ModelOutput) -> str | None:
    """Return why the output is not the model's own answer, or None if it is."""
    if output.empty or output.error:
        return output.error or "the response holds no reply"
    if refusal := provider_refusal(output):
        return refusal
    notes = _notes(output)
    if notes.get("is_error"):
        return f"the provider gave an error: {output.completion}"
    endings = _normalise(f"{notes.get('ending')} {notes.get('native_ending')}")
    if any(ending in endings for ending in _BAD_TOOL_CALL):
        return None
    # Any ending that is not known to be normal counts as an error. "" is normal: some servers give none.
    if _ending_unknown_to_inspect(output) not in ("", *_FINISHED, *_CALLED_A_TOOL, *_AT_TOKEN_LIMIT):
        return f"the provider ended the reply with the reason {notes['ending']!r:.60}"
    return None


def is_cut_off(output: ModelOutput) -> bool:
    """Return whether a limit on tokens ended the reply."""
    if output.stop_reason in ("max_tokens", "model_length"):
        return True
    return _ending_unknown_to_inspect(output) in _AT_TOKEN_LIMIT


def sent_settings(output: ModelOutput, model: str, *, asked_limit: int | None) -> Sent | None:
    """Return the settings that the request carried. `asked_limit` is the user's limit on a reply's tokens."""
    if not (notes := _notes(output)):
        return None
    sent = notes["sent"]
    tokens_at_cut = output.usage.output_tokens if output.usage and is_cut_off(output) else None
    return Sent(
        model=model,
        temperature=sent["temperature"],
        has_seed=sent["seed"] is not None,
        max_tokens=sent["max_tokens"],
        settings=notes["settings"],
        served=output.model or None,
        dropped=notes["dropped"],
        # If the user set no token limit, record the default that applied. That is the limit in the request,
        # or else the length of a reply that was cut off.
        default_limit=None if asked_limit else sent["max_tokens"] or tokens_at_cut,
    )


def _settings_in(request: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: _settings_in(value) if isinstance(value, Mapping) else value
        for name, value in request.items()
        if value is not None and _normalise(name) not in _NOT_SETTINGS
    }


def _notes(output: ModelOutput) -> Any:
    return (output.metadata or {}).get(_NOTES_KEY, {})


def _ending_unknown_to_inspect(output: ModelOutput) -> str:
    return _normalise(_notes(output).get("ending") or "") if output.stop_reason == "unknown" else ""


def _find_field(data: object, names: tuple[str, ...], kind: Any) -> Any:
    """Return the first value of type `kind` that has one of the `names`, or None."""
    values = (value for name, value in _fields(data) if _normalise(name) in names and isinstance(value, kind))
    return next(values, None)


def _fields(data: object) -> Iterator[tuple[str, object]]:
    """Yield nested fields, outermost first. Lists are skipped, since they hold the messages and the tools."""
    if isinstance(data, Mapping):
        yield from data.items()
        for value in data.values():
            yield from _fields(value)


def _normalise(name: str) -> str:
    return name.lower().replace("_", "")
