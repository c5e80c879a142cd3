"""The provider `local`: a small open model on this machine's CPU, with no key and no torch."""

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

from backcheck.evals._exchange import OWN_SECONDS
from backcheck.storage import available_cores, require_extra

_REPLY_TOKENS = 512
_BATCH = 12
_GATHER_SECONDS, _POLL_SECONDS = 0.3, 0.2


@dataclass(eq=False)
class _Request:
    prompt: list[str]
    max_tokens: int
    temperature: float
    seed: int | None
    reply: Future[list[int]] = field(default_factory=Future)
    is_abandoned: bool = False
    seconds: float = 0
    """Its share of its batch's time. The wait for earlier batches says nothing of the model."""


class LocalAPI(ModelAPI):
    """Requests that arrive together are answered as one batch, which is several times faster."""

    def __init__(self, model_name: str, **_: object) -> None:
        super().__init__(model_name)
        require_extra("local", f"local/{model_name}")
        import tokenizers

        from backcheck.evals._checkpoints import converted_model

        self._folder: Path = converted_model(model_name)
        self._chat = json.loads((self._folder / "chat.json").read_text(encoding="utf-8"))
        # The template comes with the download, so it is run in Jinja's sandbox.
        templates = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        self._template = templates.from_string(self._chat["template"])
        self._tokenizer = tokenizers.Tokenizer.from_file(str(self._folder / "tokenizer.json"))
        self._generator: Any = None
        self._waiting: list[_Request] = []
        self._busy = threading.Lock()

    def max_tokens(self) -> int:
        return _REPLY_TOKENS

    def max_connections(self) -> int:
        return _BATCH

    async def count_text_tokens(self, text: str) -> int:
        return len(self._tokenizer.encode(text, add_special_tokens=False))

    async def generate(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> ModelOutput:
        messages = [{"role": message.role, "content": message.text} for message in input]
        text = self._template.render(messages=messages, add_generation_prompt=True, **self._chat["tokens"])
        prompt = self._tokenizer.encode(text, add_special_tokens=False).tokens
        limit = min(config.max_tokens or _REPLY_TOKENS, self._chat["context"] - len(prompt))
        if limit <= 0:
            return ModelOutput.from_content(self.model_name, "", stop_reason="model_length")
        request = _Request(prompt, limit, config.temperature or 0, config.seed)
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
        output.metadata = {OWN_SECONDS: request.seconds}
        return output

    def _answer(self, request: _Request) -> list[int]:
        """Whichever thread holds the lock runs the next batch, for itself and the others."""
        while not request.reply.done():
            if not self._busy.acquire(timeout=_POLL_SECONDS):
                continue
            try:
                if request.reply.done():
                    break
                time.sleep(_GATHER_SECONDS)
                batch = [each for each in self._waiting if each.temperature == request.temperature][:_BATCH]
                for each in batch:
                    self._waiting.remove(each)
                self._run(sorted(batch, key=lambda each: (each.prompt, each.seed or 0)))
            except (RuntimeError, ValueError, MemoryError) as error:
                for each in batch:
                    if not each.reply.done():
                        each.reply.set_exception(error)
            finally:
                self._busy.release()
        return request.reply.result()

    def _run(self, batch: list[_Request]) -> None:
        import ctranslate2

        if self._generator is None:
            if batch[0].seed is not None:  # CTranslate2 takes one seed, before its first draw.
                ctranslate2.set_random_seed(batch[0].seed)
            self._generator = ctranslate2.Generator(str(self._folder), intra_threads=available_cores())
        temperature = batch[0].temperature
        results = self._generator.generate_batch(
            [each.prompt for each in batch],
            max_length=max(each.max_tokens + len(each.prompt) for each in batch),
            include_prompt_in_result=False,
            end_token=self._chat["end_ids"],
            sampling_topk=0 if temperature else 1,
            sampling_temperature=temperature or 1,
            callback=_Steps(batch, set(self._chat["end_ids"])),
        )
        for each, result in zip(batch, results, strict=True):
            if not each.reply.done():
                each.reply.set_result(result.sequences_ids[0][: each.max_tokens])


class _Steps:
    """Hands each reply over as it ends: by itself, at its own limit, or once nobody waits for it."""

    def __init__(self, batch: list[_Request], end_ids: set[int]) -> None:
        self._batch, self._end_ids, self._clock = batch, end_ids, time.monotonic()
        self._tokens: list[list[int]] = [[] for _ in batch]

    def __call__(self, step: Any) -> bool:
        started, self._clock = self._clock, time.monotonic()
        under_way = [each for each in self._batch if not each.reply.done()]
        for each in under_way:
            each.seconds += (self._clock - started) / len(under_way)
        request, tokens = self._batch[step.batch_id], self._tokens[step.batch_id]
        if step.token_id not in self._end_ids:
            tokens.append(step.token_id)
        has_ended = bool(step.is_last or request.is_abandoned or len(tokens) >= request.max_tokens)
        if has_ended and request in under_way:
            request.reply.set_result(tokens)
        return has_ended
