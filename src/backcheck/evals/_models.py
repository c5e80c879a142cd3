"""Opening a model by name, and calling it so that a failed call is never taken for an answer."""

import logging
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from dotenv import find_dotenv, load_dotenv
from inspect_ai.model import ChatMessage, ChatMessageAssistant, GenerateConfig, Model, get_model
from inspect_ai.tool import ToolInfo

from backcheck.errors import BackcheckError, InputError, UnscoredError
from backcheck.evals._budget import TokenBudget
from backcheck.evals._exchange import fault_in, is_cut_off, refusal_in, sent_for
from backcheck.evals._guard import NoAnswerError, guarded, without_key
from backcheck.runs import Sent, Usage, as_text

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
    call_timeout: float | None = None

    def for_judge(self) -> "Sampling":
        return replace(self, temperature=0, max_tokens=None)

    def config(self) -> GenerateConfig:
        return GenerateConfig(**{name: value for name, value in vars(self).items() if name != "call_timeout"})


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
        return guarded(get_model(name, config=sampling.config(), memoize=False), sampling.call_timeout)
    except BackcheckError:
        raise
    except Exception as error:  # noqa: BLE001 - each provider has errors of its own.
        reason = " ".join(_MARKUP.sub("", str(error)).removeprefix("ERROR: ").split())
        raise InputError(f"Cannot use {name}: {reason}") from None


class Caller:
    """Calls one model within a budget. Gives up on a model that fails again and again and never answers."""

    def __init__(
        self,
        model: Model,
        budget: TokenBudget,
        name: str | None = None,
        on_sent: Callable[[Sent], None] = lambda _: None,
    ) -> None:
        self.model, self.name = guarded(model), name or str(model)
        self._budget, self._on_sent = budget, on_sent
        self._has_answered = self._has_hung = False
        self._failures: list[str] = []

    @property
    def reply_limit(self) -> int | None:
        """The one asked for, or else the default that Inspect sends to this provider."""
        api, config = self.model.api, self.model.config
        return config.max_tokens or api.max_tokens_for_config(config) or api.max_tokens()

    async def ask(
        self,
        messages: list[ChatMessage],
        *,
        seed: int | None = None,
        temperature: float | None = None,
        tools: Sequence[ToolInfo] = (),
        may_call: bool = True,
    ) -> Reply:
        """Raises `UnscoredError` if the provider gives no answer of the model's, or the budget is spent."""
        estimate = sum(len(message.text) for message in messages) // 2
        estimate += self.reply_limit or _USUAL_REPLY_LIMIT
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
            except NoAnswerError as error:
                if not self._has_hung:
                    self._has_hung = True
                    _log.warning("A call to %s is unscored: %s.", self.name, error)
                raise self._failed(str(error)) from None
            except Exception as error:  # noqa: BLE001 - whatever the provider raises, there is no answer.
                raise self._failed(_root_cause(error)) from None
            if fault := fault_in(output):
                self._budget.spent += output.usage.total_tokens if output.usage else 0
                # A prompt that is turned down says nothing of the next one.
                raise self._failed(fault, counts=not refusal_in(output))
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
        if sent := sent_for(output, self.name, asked_limit=self.model.config.max_tokens):
            self._on_sent(sent)
        return Reply(as_text(output.completion), is_cut_off(output), usage, output.message)

    def _failed(self, reason: str, *, counts: bool = True) -> UnscoredError:
        reason = " ".join(without_key(reason, self.model).split())[:300]
        message = as_text(f"the call to {self.name} failed ({reason})")
        if counts:
            self._failures.append(message)
        return UnscoredError(message)


def _root_cause(error: BaseException) -> str:
    """The provider's own error, from under Inspect's wrappers, which repeat the whole request."""
    while error.__cause__ and type(error).__module__.startswith(("tenacity", "inspect_ai", "builtins")):
        error = error.__cause__
    return f"{type(error).__name__}: {error}"


def warn_if_own_judge(models: list[str], judge: str | None) -> None:
    if judge in models:
        _log.warning("%s is judging its own answers, which tends to flatter them.", judge)
