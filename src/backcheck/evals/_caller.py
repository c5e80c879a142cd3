"""Calls a language model within the run's token budget.

A failed call raises `UnscoredError`, so that the item is left ungraded and is not counted as a wrong answer.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from inspect_ai.model import (
    ChatMessage,
    ChatMessageSystem,
    ChatMessageUser,
    GenerateConfig,
    Model,
    ModelOutput,
    ModelUsage,
)
from inspect_ai.tool import Tool

from backcheck.benchmark import Reply
from backcheck.errors import UnscoredError
from backcheck.evals._budget import TokenBudget
from backcheck.evals._exchange import (
    call_seconds,
    is_cut_off,
    provider_error,
    provider_refusal,
    sent_settings,
)
from backcheck.evals._guard import CallTimeoutError, without_key
from backcheck.storage import Sent, Usage, as_text

_log = logging.getLogger(__name__)

# This many errors, with no success, suggest a wrong API key, model name or URL.
_ERRORS_BEFORE_GIVING_UP = 10
_ASSUMED_REPLY_LIMIT = 8192  # The tokens reserved for a reply whose limit is unknown.
_CHARACTERS_PER_TOKEN = 4  # The usual figure for English.
_MIN_CHARACTERS_PER_TOKEN = 2  # A cautious figure, since prompts may hold tables of numbers.
_MAX_REASON_CHARACTERS = 300


class Caller:
    """Calls one model, and gives up on it if its first calls all end in errors.

    `user_settings` are the generation settings that the user chose, which override a benchmark's defaults.
    `on_sent` receives the settings that each request really carried.
    """

    def __init__(
        self,
        model: Model,
        name: str,
        budget: TokenBudget,
        on_sent: Callable[[Sent], None],
        user_settings: Mapping[str, Any],
    ) -> None:
        self.model = model
        self.name = name
        self._budget = budget
        self._on_sent = on_sent
        self._user_settings = user_settings
        self._system_prompt: str | None = user_settings.get("system_message")
        self._has_answered = False
        self._has_timed_out = False
        self._errors: list[str] = []

    @property
    def reply_limit(self) -> int | None:
        """The limit on a reply's tokens: the user's, or else the default that Inspect sends this provider."""
        api, config = self.model.api, self.model.config
        return config.max_tokens or api.max_tokens_for_config(config) or api.max_tokens()

    async def ask(self, prompt: str, *, seed: int | None = None, temperature: float = 0.1) -> Reply:
        """Return the model's reply to a single message."""
        output, usage, _ = await self.generate(
            [ChatMessageUser(content=prompt)], seed=seed, temperature=temperature
        )
        return Reply(as_text(output.completion), is_cut_off(output), usage)

    async def generate(
        self,
        messages: list[ChatMessage],
        *,
        seed: int | None,
        temperature: float,
        tools: Sequence[Tool] = (),
        may_call_tools: bool = True,
    ) -> tuple[ModelOutput, Usage, Sent | None]:
        """Continue a conversation, and return the output, its usage and the settings that were really sent.

        Raises `UnscoredError` on a provider's error or a spent budget.
        """
        defaults = {"seed": seed, "temperature": temperature}
        config = GenerateConfig.model_validate(
            {name: value for name, value in defaults.items() if name not in self._user_settings}
        )
        messages = self._with_system_prompt(messages)
        characters = sum(len(message.text) for message in messages)
        estimate = characters // _MIN_CHARACTERS_PER_TOKEN + (self.reply_limit or _ASSUMED_REPLY_LIMIT)
        async with self._budget.reserve(estimate):
            output = await self._request(messages, tools, may_call_tools, config)
            # If the server reports no token counts, this estimate is charged to the budget.
            estimated_usage = ModelUsage(
                input_tokens=characters // _CHARACTERS_PER_TOKEN,
                output_tokens=len(output.completion) // _CHARACTERS_PER_TOKEN,
            )
            usage = convert_usage(output.usage or estimated_usage, call_seconds(output))
            self._budget.spent += usage.tokens
        if sent := sent_settings(output, self.name, asked_limit=self.model.config.max_tokens):
            sent = sent.model_copy(update={"system_prompt": self._system_prompt})
            self._on_sent(sent)
        return output, usage, sent

    def _with_system_prompt(self, messages: list[ChatMessage]) -> list[ChatMessage]:
        """Prepend the user's system prompt to the benchmark's.

        They are merged, because some providers accept only one system message.
        """
        if not self._system_prompt:
            return messages
        prompts = [self._system_prompt, *(message.text for message in messages if message.role == "system")]
        return [
            ChatMessageSystem(content="\n\n".join(prompts)),
            *(message for message in messages if message.role != "system"),
        ]

    async def _request(
        self, messages: list[ChatMessage], tools: Sequence[Tool], may_call_tools: bool, config: GenerateConfig
    ) -> ModelOutput:
        if not self._has_answered and len(self._errors) >= _ERRORS_BEFORE_GIVING_UP:
            raise UnscoredError(self._errors[0])
        try:
            output = await self.model.generate(messages, tools, "auto" if may_call_tools else "none", config)
        except CallTimeoutError as error:
            if not self._has_timed_out:
                self._has_timed_out = True
                _log.warning("A call to %s is unscored: %s.", self.name, error)
            raise self._record_error(str(error)) from None
        except Exception as error:  # noqa: BLE001 - whatever the provider raises, there is no answer.
            raise self._record_error(_root_cause(error)) from None
        if reason := provider_error(output):
            if output.usage:
                self._budget.spent += convert_usage(output.usage, seconds=0).tokens
            # A refusal concerns only this prompt, so it is no sign that the model is unreachable.
            raise self._record_error(reason, counts_towards_giving_up=not provider_refusal(output))
        self._has_answered = True
        return output

    def _record_error(self, reason: str, *, counts_towards_giving_up: bool = True) -> UnscoredError:
        reason = " ".join(without_key(reason, self.model).split())[:_MAX_REASON_CHARACTERS]
        advice = "; --temperature none sends none" if "temperature" in reason.lower() else ""
        message = as_text(f"the call to {self.name} failed ({reason}){advice}")
        if counts_towards_giving_up:
            self._errors.append(message)
        return UnscoredError(message)


def convert_usage(reported: ModelUsage, seconds: float) -> Usage:
    """Convert Inspect's count of one call's tokens, so that input and output add up to what is billed."""
    cached = reported.input_tokens_cache_read or 0
    input_tokens = reported.input_tokens + cached + (reported.input_tokens_cache_write or 0)
    # Some servers count reasoning tokens only in the total.
    unreported_reasoning = max(reported.total_tokens - input_tokens - reported.output_tokens, 0)
    return Usage(
        calls=1,
        input_tokens=input_tokens,
        output_tokens=reported.output_tokens + unreported_reasoning,
        cached_tokens=cached,
        reasoning_tokens=max(reported.reasoning_tokens or 0, unreported_reasoning),
        seconds=seconds,
    )


def _root_cause(error: BaseException) -> str:
    """Describe the provider's own error. Inspect's wrappers around it repeat the whole request."""
    while error.__cause__ and type(error).__module__.startswith(("tenacity", "inspect_ai", "builtins")):
        error = error.__cause__
    return f"{type(error).__name__}: {error}"
