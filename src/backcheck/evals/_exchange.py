"""What a provider was really sent and how its reply really ended, both of which Inspect's output hides."""

from collections.abc import Iterator, Mapping
from typing import Any

from inspect_ai.model import GenerateConfig, ModelCall, ModelOutput

from backcheck.storage import Sent

OWN_SECONDS = "backcheck_seconds"
"""Where a provider in this process says how long a reply took, less its wait."""
_NOTES = "backcheck"
# Providers' names for each, in lower case and without underscores.
_SETTINGS = {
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
# The conversation itself, and what differs from call to call or may hold a key.
_NOT_SETTINGS = (
    *(
        "messages",
        "input",
        "contents",
        "prompt",
        "system",
        "systemmessage",
        "systeminstruction",
        "instructions",
    ),
    *("model", "tools", "toolchoice", "toolconfig", "extraheaders", "httpoptions", "metadata"),
    *_SETTINGS["seed"],
)
_LOCAL_SETTINGS = ("temperature", "seed", "max_tokens")
_ENDINGS = ("finishreason", "stopreason")
_FINISHED = ("stop", "stopsequence", "end", "endturn", "eos", "eostoken", "complete", "completed", "normal")
_CALLED = ("toolcalls", "toolcall", "tooluse", "functioncall")
_AT_THE_LIMIT = ("length", "maxlength", *_SETTINGS["max_tokens"])
# Gemini and Bedrock end a reply so when the model's tool call cannot be used, which is the model's failure.
_BAD_TOOL_CALL = ("malformedfunctioncall", "unexpectedtoolcall", "malformedtooluse")


def annotate(output: ModelOutput, call: ModelCall | None, config: GenerateConfig) -> None:
    """Keep with the output what only the raw exchange shows. With no `call`, the model is in this process."""
    request, response = (
        (call.request, call.response or {})
        if call
        else ({name: getattr(config, name) for name in _LOCAL_SETTINGS}, {})
    )
    sent = {setting: _find(request, names, int | float | str) for setting, names in _SETTINGS.items()}
    choices = response.get("choices") or response.get("candidates")
    choice = choices[0] if isinstance(choices, list) and choices else response
    notes = {
        "sent": sent,
        "settings": _settings_in(request),
        "dropped": [name for name in _SETTINGS if sent[name] is None and getattr(config, name) is not None],
        "ending": _find(choice, _ENDINGS, str),
        "native_ending": _find(choice, ("nativefinishreason",), str),  # OpenRouter's own says only "error".
        "is_error": bool(call and call.error),
    }
    output.metadata = (output.metadata or {}) | {_NOTES: notes}


def refusal_in(output: ModelOutput) -> str | None:
    """Why the provider turned this one prompt down. Inspect gives its words as if the model wrote them."""
    if output.empty:
        return None
    if output.stop_reason == "content_filter":
        cause = "the provider's content filter stopped it"
    # A reply that ran into the end of the context has tokens, and is only cut off.
    elif output.stop_reason == "model_length" and not (output.usage and output.usage.output_tokens):
        cause = "the prompt is over the model's context length"
    else:
        return None
    return f"{cause}: {output.completion}" if output.completion and not output.usage else cause


def fault_in(output: ModelOutput) -> str | None:
    """Why the output is not the model's answer, if it is not."""
    if output.empty or output.error:
        return output.error or "the response holds no reply"
    if refusal := refusal_in(output):
        return refusal
    if _notes(output).get("is_error"):
        return f"the provider gave an error: {output.completion}"
    endings = _plain(f"{_notes(output).get('ending')} {_notes(output).get('native_ending')}")
    if any(reason in endings for reason in _BAD_TOOL_CALL):
        return None
    # Faults have too many names to list. Some servers give no reason at all for a whole reply.
    if _unknown_ending(output) not in ("", *_FINISHED, *_CALLED, *_AT_THE_LIMIT):
        return f"the provider ended the reply with the reason {_notes(output)['ending']!r:.60}"
    return None


def is_cut_off(output: ModelOutput) -> bool:
    return output.stop_reason in ("max_tokens", "model_length") or _unknown_ending(output) in _AT_THE_LIMIT


def sent_for(output: ModelOutput, model: str, *, asked_limit: int | None) -> Sent | None:
    if not (notes := _notes(output)):
        return None
    sent = notes["sent"]
    cut_at = output.usage.output_tokens if output.usage and is_cut_off(output) else None
    return Sent(
        model=model,
        temperature=sent["temperature"],
        has_seed=sent["seed"] is not None,
        max_tokens=sent["max_tokens"],
        settings=notes["settings"],
        served=output.model or None,
        dropped=notes["dropped"],
        default_limit=None if asked_limit else sent["max_tokens"] or cut_at,
    )


def _settings_in(request: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: _settings_in(value) if isinstance(value, Mapping) else value
        for name, value in request.items()
        if value is not None and _plain(name) not in _NOT_SETTINGS
    }


def _notes(output: ModelOutput) -> Any:
    return (output.metadata or {}).get(_NOTES, {})


def _unknown_ending(output: ModelOutput) -> str:
    return _plain(_notes(output).get("ending") or "") if output.stop_reason == "unknown" else ""


def _find(data: object, names: tuple[str, ...], kind: Any) -> Any:
    values = (value for name, value in _fields(data) if _plain(name) in names and isinstance(value, kind))
    return next(values, None)


def _fields(data: object) -> Iterator[tuple[str, object]]:
    """Outermost first. Lists are not entered, since they hold the messages and the tools."""
    if isinstance(data, Mapping):
        yield from data.items()
        for value in data.values():
            yield from _fields(value)


def _plain(name: str) -> str:
    return name.lower().replace("_", "")
