"""Implements the Inspect AI model provider `local`, which runs a small open model on this machine's CPU.

It uses CTranslate2, and so needs neither an API key nor torch.
"""

import json
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anyio
from inspect_ai.model import ChatMessage, GenerateConfig, ModelAPI, ModelOutput, ModelUsage
from inspect_ai.tool import ToolChoice, ToolInfo
from jinja2.sandbox import ImmutableSandboxedEnvironment

from backcheck.evals._exchange import COMPUTE_SECONDS
from backcheck.storage import available_cores, require_extra

_DEFAULT_MAX_TOKENS = 512  # Small models often repeat themselves without end, and a CPU is slow.
_BATCH_SIZE = 12  # The default of --max-connections, so that the calls under way fit in one batch.
_GATHER_SECONDS = 0.3  # The wait for further requests to join a batch.
_POLL_SECONDS = 0.2
_MIN_PROMPT_TOKENS = 2  # If one prompt of a batch is shorter, CTranslate2 puts the prompts into the replies.


@dataclass(eq=False)
class _Request:
    """One prompt, as tokens, that waits for its reply."""

    system: list[str]
    """The prompt's opening tokens, from its system message. Their state is computed once and then reused."""
    prompt: list[str]
    """The tokens that follow those."""
    max_tokens: int
    temperature: float
    seed: int | None
    reply: Future[list[int]] = field(default_factory=Future)
    is_abandoned: bool = False
    """True once the caller has stopped waiting, so that generation can stop."""
    seconds: float = 0
    """The computing time charged to this request. A batch's time is divided among its requests."""

    def can_join(self, request: "_Request") -> bool:
        """Return whether this request can run in one batch with `request`."""
        return (self.system, self.temperature) == (request.system, request.temperature)


class LocalAPI(ModelAPI):
    """Answers requests that arrive together as one batch, which is several times faster than one by one."""

    def __init__(self, model_name: str, **_: object) -> None:
        super().__init__(model_name)
        require_extra("local", f"local/{model_name}")
        import tokenizers

        from backcheck.evals._checkpoints import fetch_and_convert

        self._folder: Path = fetch_and_convert(model_name)
        self._chat_format = json.loads((self._folder / "chat.json").read_text(encoding="utf-8"))
        # The template comes with the download, so it is run in Jinja's sandbox.
        templates = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        self._template = templates.from_string(self._chat_format["template"])
        self._tokenizer = tokenizers.Tokenizer.from_file(str(self._folder / "tokenizer.json"))
        self._generator: Any = None
        self._waiting: list[_Request] = []
        self._batch_lock = threading.Lock()

    def max_tokens(self) -> int:
        return _DEFAULT_MAX_TOKENS

    def max_connections(self) -> int:
        return _BATCH_SIZE

    async def count_text_tokens(self, text: str) -> int:
        return len(self._tokenizer.encode(text, add_special_tokens=False))

    async def generate(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> ModelOutput:
        system, rest = self._tokenize(input)
        prompt = system + rest
        limit = min(config.max_tokens or _DEFAULT_MAX_TOKENS, self._chat_format["context"] - len(prompt))
        if limit <= 0:
            return ModelOutput.from_content(self.model_name, "", stop_reason="model_length")
        request = _Request(system, rest, limit, config.temperature or 0, config.seed)
        self._waiting.append(request)
        try:
            tokens = await anyio.to_thread.run_sync(self._answer, request, abandon_on_cancel=True)
        finally:
            request.is_abandoned = True
        output = ModelOutput.from_content(
            self.model_name,
            self._tokenizer.decode(tokens),
            stop_reason="max_tokens" if len(tokens) >= limit else "stop",
        )
        total = len(prompt) + len(tokens)
        output.usage = ModelUsage(input_tokens=len(prompt), output_tokens=len(tokens), total_tokens=total)
        output.metadata = {COMPUTE_SECONDS: request.seconds}
        return output

    def _tokenize(self, chat: list[ChatMessage]) -> tuple[list[str], list[str]]:
        """Return a chat's tokens in two parts: those up to the end of its system message, and the rest."""
        messages = [{"role": message.role, "content": message.text} for message in chat]
        text = self._template.render(
            messages=messages, add_generation_prompt=True, **self._chat_format["tokens"]
        )
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        system_text = chat[0].text if chat[0].role == "system" else ""
        system_end = text.find(system_text) + len(system_text) if system_text in text else 0
        count = sum(end <= system_end for _, end in encoding.offsets[:-_MIN_PROMPT_TOKENS])
        return encoding.tokens[:count], encoding.tokens[count:]

    def _answer(self, request: _Request) -> list[int]:
        """Wait for a reply's tokens.

        Each request waits in its own thread. The thread that gets the lock runs the next batch of requests.
        """
        while not request.reply.done():
            if not self._batch_lock.acquire(timeout=_POLL_SECONDS):
                continue
            try:
                if request.reply.done():
                    break
                time.sleep(_GATHER_SECONDS)
                batch = [queued for queued in self._waiting if queued.can_join(request)][:_BATCH_SIZE]
                for queued in batch:
                    self._waiting.remove(queued)
                self._run_batch(sorted(batch, key=lambda queued: (queued.prompt, queued.seed or 0)))
            except (RuntimeError, ValueError, MemoryError) as error:
                for queued in batch:
                    if not queued.reply.done():
                        queued.reply.set_exception(error)
            finally:
                self._batch_lock.release()
        return request.reply.result()

    def _run_batch(self, batch: list[_Request]) -> None:
        import ctranslate2

        if self._generator is None:
            if batch[0].seed is not None:  # CTranslate2 can be seeded only once, before it samples.
                ctranslate2.set_random_seed(batch[0].seed)
            self._generator = ctranslate2.Generator(str(self._folder), intra_threads=available_cores())
        temperature = batch[0].temperature
        results = self._generator.generate_batch(
            [request.prompt for request in batch],
            static_prompt=batch[0].system or None,
            max_length=max(request.max_tokens + len(request.prompt) for request in batch),
            include_prompt_in_result=False,
            end_token=self._chat_format["end_ids"],
            sampling_topk=0 if temperature else 1,
            sampling_temperature=temperature or 1,
            callback=_TokenCallback(batch, set(self._chat_format["end_ids"])),
        )
        for request, result in zip(batch, results, strict=True):
            if not request.reply.done():
                request.reply.set_result(result.sequences_ids[0][: request.max_tokens])


class _TokenCallback:
    """Receives each new token, and delivers each reply as soon as it ends, hits its limit or is abandoned."""

    def __init__(self, batch: list[_Request], end_ids: set[int]) -> None:
        self._batch = batch
        self._end_ids = end_ids
        self._last_token_time = time.monotonic()
        self._tokens: list[list[int]] = [[] for _ in batch]

    def __call__(self, step: Any) -> bool:
        """Record one token, and return whether its reply has ended."""
        now = time.monotonic()
        under_way = [request for request in self._batch if not request.reply.done()]
        for request in under_way:
            request.seconds += (now - self._last_token_time) / len(under_way)
        self._last_token_time = now
        request, tokens = self._batch[step.batch_id], self._tokens[step.batch_id]
        if step.token_id not in self._end_ids:
            tokens.append(step.token_id)
        has_ended = bool(step.is_last or request.is_abandoned or len(tokens) >= request.max_tokens)
        if has_ended and request in under_way:
            request.reply.set_result(tokens)
        return has_ended
