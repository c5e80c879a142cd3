"""Calling a model so that a failed call is never taken for an answer."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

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
from backcheck.evals._exchange import OWN_SECONDS, fault_in, is_cut_off, refusal_in, sent_for
from backcheck.evals._guard import NoAnswerError, without_key
from backcheck.storage import Sent, Usage, as_text

_log = logging.getLogger(__name__)

_FAILURES_BEFORE_GIVING_UP = 10
_USUAL_REPLY_LIMIT = 8192


@dataclass(eq=False)
class Caller:
    """Calls one model within a budget. Gives up on a model that fails again and again and never answers."""

    model: Model
    name: str
    _budget: TokenBudget
    _on_sent: Callable[[Sent], None]
    _own: Collection[str]
    """The settings that the user chose, even if as none. They stand, whatever a family would use."""
    _system_prompt: str | None = None
    _has_answered: bool = False
    _has_hung: bool = False
    _failures: list[str] = field(default_factory=list)

    @property
    def reply_limit(self) -> int | None:
        """The one asked for, or else the default that Inspect sends to this provider."""
        api, config = self.model.api, self.model.config
        return config.max_tokens or api.max_tokens_for_config(config) or api.max_tokens()

    async def ask(self, prompt: str, *, seed: int | None = None, temperature: float = 0.1) -> Reply:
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
        may_call: bool = True,
    ) -> tuple[ModelOutput, Usage, Sent | None]:
        """Raises `UnscoredError` if the provider gives no answer of the model's, or the budget is spent."""
        usual = {"seed": seed, "temperature": temperature}
        config = GenerateConfig.model_validate({name: usual[name] for name in usual if name not in self._own})
        if self._system_prompt:  # Some providers take only one system message.
            said = [self._system_prompt, *(each.text for each in messages if each.role == "system")]
            messages = [
                ChatMessageSystem(content="\n\n".join(said)),
                *(each for each in messages if each.role != "system"),
            ]
        estimate = sum(len(message.text) for message in messages) // 2
        estimate += self.reply_limit or _USUAL_REPLY_LIMIT
        async with self._budget.reserve(estimate):
            if not self._has_answered and len(self._failures) >= _FAILURES_BEFORE_GIVING_UP:
                raise UnscoredError(self._failures[0])
            try:
                output = await self.model.generate(messages, tools, "auto" if may_call else "none", config)
            except NoAnswerError as error:
                if not self._has_hung:
                    self._has_hung = True
                    _log.warning("A call to %s is unscored: %s.", self.name, error)
                raise self._failed(str(error)) from None
            except Exception as error:  # noqa: BLE001 - whatever the provider raises, there is no answer.
                raise self._failed(_root_cause(error)) from None
            if fault := fault_in(output):
                self._budget.spent += usage_of(output.usage, 0).tokens if output.usage else 0
                # A prompt that is turned down says nothing of the next one.
                raise self._failed(fault, counts=not refusal_in(output))
            self._has_answered = True
            # A server that reports no usage must not slip past the budget.
            guess = ModelUsage(
                input_tokens=sum(len(each.text) for each in messages) // 4,
                output_tokens=len(output.completion) // 4,
            )
            # Inspect times the request that succeeded, without the wait for a free connection.
            seconds = (output.metadata or {}).get(OWN_SECONDS, output.time or 0)
            usage = usage_of(output.usage or guess, seconds)
            self._budget.spent += usage.tokens
        if sent := sent_for(output, self.name, asked_limit=self.model.config.max_tokens):
            self._on_sent(sent := sent.model_copy(update={"system_prompt": self._system_prompt}))
        return output, usage, sent

    def _failed(self, reason: str, *, counts: bool = True) -> UnscoredError:
        reason = " ".join(without_key(reason, self.model).split())[:300]
        advice = "; --temperature none sends none" if "temperature" in reason.lower() else ""
        message = as_text(f"the call to {self.name} failed ({reason}){advice}")
        if counts:
            self._failures.append(message)
        return UnscoredError(message)


def usage_of(reported: ModelUsage, seconds: float) -> Usage:
    """Convert Inspect's count of one call's tokens, so that input and output add up to what is billed."""
    cached = reported.input_tokens_cache_read or 0
    input_tokens = reported.input_tokens + cached + (reported.input_tokens_cache_write or 0)
    # Some servers count thinking only in the total.
    unlisted = max(reported.total_tokens - input_tokens - reported.output_tokens, 0)
    return Usage(
        calls=1,
        input_tokens=input_tokens,
        output_tokens=reported.output_tokens + unlisted,
        cached_tokens=cached,
        reasoning_tokens=max(reported.reasoning_tokens or 0, unlisted),
        seconds=seconds,
    )


def _root_cause(error: BaseException) -> str:
    """The provider's own error, from under Inspect's wrappers, which repeat the whole request."""
    while error.__cause__ and type(error).__module__.startswith(("tenacity", "inspect_ai", "builtins")):
        error = error.__cause__
    return f"{type(error).__name__}: {error}"
