"""Counts the calls, tokens and time that a run spends on a model."""

from typing import Self

from pydantic import BaseModel, ConfigDict


class Usage(BaseModel):
    """The totals of a model's calls. Input includes cached tokens, and output includes reasoning tokens."""

    model_config = ConfigDict(frozen=True)

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    seconds: float = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: value + getattr(other, name) for name, value in self})

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens
