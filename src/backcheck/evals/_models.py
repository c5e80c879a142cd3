"""Opening a model by name, and calling it so that a failed call is never taken for an answer."""

import logging
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dotenv import find_dotenv, load_dotenv
from inspect_ai.model import ChatMessage, ChatMessageAssistant, GenerateConfig, Model, get_model
from inspect_ai.tool import ToolInfo

from backcheck.errors import BackcheckError, InputError, UnscoredError
from backcheck.evals._budget import TokenBudget
from backcheck.runs import Usage, as_text

_log = logging.getLogger(__name__)

_FAILURES_BEFORE_GIVING_UP = 10
_USUAL_REPLY_LIMIT = 8192
_MARKUP = re.compile(r"\[/?(bold|blue|red|italic|code)[^\]]*\]")


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How a model is called. A `max_tokens` of None leaves the limit to the provider."""

    temperature: float = 0.1
    max_tokens: int | None = None
    max_retries: int = 4
    max_connections: int = 12

    def for_judge(self) -> "Sampling":
        return Sampling(temperature=0, max_retries=self.max_retries, max_connections=self.max_connections)

    def config(self) -> GenerateConfig:
        return GenerateConfig(**vars(self))


@dataclass(frozen=True)
class Reply:
    text: str
    cut_off: bool
    usage: Usage
    message: ChatMessageAssistant


def open_model(name: str, sampling: Sampling) -> Model:
    """Finds a missing key or an unknown provider without making a call. Raises `InputError`."""
    load_dotenv(find_dotenv(usecwd=True))  # As Inspect does, but only once its run has started.
    if "/" not in name.strip("/"):
        raise InputError(f"{name!r} is not a model's name. Write PROVIDER/NAME, such as openai/gpt-4o.")
    try:
        return _with_key_hidden(get_model(name, config=sampling.config(), memoize=False))
    except BackcheckError:
        raise
    except Exception as error:  # noqa: BLE001 - each provider has errors of its own.
        reason = " ".join(_MARKUP.sub("", str(error)).removeprefix("ERROR: ").split())
        raise InputError(f"Cannot use {name}: {reason}") from None


def _with_key_hidden(model: Model) -> Model:
    """Servers quote the key that they refuse, and Inspect would write their words to its log."""
    generate = model.api.generate

    def hide(error: BaseException | None) -> None:
        while error is not None:
            error.args = tuple(_without_key(each, model) for each in error.args)
            vars(error).update({name: _without_key(value, model) for name, value in vars(error).items()})
            error = error.__cause__ or error.__context__

    async def hiding(*arguments: Any, **options: Any) -> Any:
        try:
            result = await generate(*arguments, **options)
        except Exception as error:
            hide(error)
            raise
        if isinstance(result, tuple):
            hide(result[0] if isinstance(result[0], Exception) else None)
            result[1].response = _without_key(result[1].response, model)
        return result

    model.api.generate = hiding  # type: ignore[method-assign]
    return model


def _without_key(value: Any, model: Model) -> Any:
    key = model.api.api_key
    if isinstance(value, dict):
        return {name: _without_key(each, model) for name, each in value.items()}
    return value.replace(key, "[key]") if isinstance(value, str) and key and len(key) >= 8 else value


class Caller:
    """Calls one model within a budget. Gives up on a model that fails again and again and never answers."""

    def __init__(self, model: Model, budget: TokenBudget, name: str | None = None) -> None:
        self.model, self.name = model, name or str(model)
        self._budget = budget
        self._has_answered = False
        self._failures: list[str] = []

    async def ask(
        self,
        messages: list[ChatMessage],
        *,
        seed: int | None = None,
        temperature: float | None = None,
        tools: Sequence[ToolInfo] = (),
        may_call: bool = True,
    ) -> Reply:
        """Raises `UnscoredError` if the call fails after its retries, or the budget is spent."""
        estimate = sum(len(message.text) for message in messages) // 2
        estimate += self.model.config.max_tokens or self.model.api.max_tokens() or _USUAL_REPLY_LIMIT
        async with self._budget.reserve(estimate):
            if not self._has_answered and len(self._failures) >= _FAILURES_BEFORE_GIVING_UP:
                raise UnscoredError(self._failures[0])
            started = time.monotonic()
            try:
                output = await self.model.generate(
                    messages,
                    tools,
                    "auto" if may_call else "none",
                    config=GenerateConfig(seed=seed, temperature=temperature),
                )
            except Exception as error:  # noqa: BLE001 - whatever the provider raises, there is no answer.
                raise self._failed(_root_cause(error)) from None
            if output.empty or output.error:
                raise self._failed(output.error or "the response holds no reply")
            self._has_answered = True
            if counted := output.usage:
                cached = (counted.input_tokens_cache_read or 0) + (counted.input_tokens_cache_write or 0)
                read, written = counted.input_tokens + cached, counted.output_tokens
            else:  # A server that reports no usage must not slip past the budget.
                read, written = (
                    sum(len(message.text) for message in messages) // 4,
                    len(output.completion) // 4,
                )
            usage = Usage(
                calls=1, input_tokens=read, output_tokens=written, seconds=time.monotonic() - started
            )
            self._budget.spent += usage.tokens
        cut_off = output.stop_reason in ("max_tokens", "model_length")
        return Reply(as_text(output.completion), cut_off, usage, output.message)

    def _failed(self, reason: str) -> UnscoredError:
        reason = _without_key(reason, self.model)
        self._failures.append(as_text(f"the call to {self.name} failed ({' '.join(reason.split())[:300]})"))
        return UnscoredError(self._failures[-1])


def _root_cause(error: BaseException) -> str:
    """The provider's own error, from under Inspect's wrappers, which repeat the whole request."""
    while error.__cause__ and type(error).__module__.startswith(("tenacity", "inspect_ai", "builtins")):
        error = error.__cause__
    return f"{type(error).__name__}: {error}"


def warn_if_own_judge(models: list[str], judge: str | None) -> None:
    if judge in models:
        _log.warning("%s is judging its own answers, which tends to flatter them.", judge)
