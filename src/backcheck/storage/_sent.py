"""Records the generation settings that really went to a provider, which may differ from the user's."""

from pydantic import JsonValue

from backcheck.storage._records import Record, Text


class Sent(Record):
    """One set of settings that a model's requests carried. A setting that was not sent is None."""

    model: str
    temperature: float | None
    has_seed: bool
    max_tokens: int | None
    settings: dict[str, JsonValue] = {}  # noqa: RUF012 - pydantic copies defaults.
    """Every setting except the seed, under the provider's own names."""
    system_prompt: Text | None = None
    """The system prompt that the user gave, without the one that the benchmark itself adds."""
    served: Text | None = None
    """The name and version of the model that answered, as the provider reported them."""
    dropped: tuple[str, ...] = ()
    """The settings that the user asked for and that the request left out."""
    default_limit: int | None = None
    """The token limit that applied to replies when the user set no limit.

    It is the provider's default if that is known. Otherwise it is the length of a reply that the provider
    truncated.
    """

    def key(self) -> str:
        """Return the identity of these settings, so that a journal stores each distinct set only once."""
        return self.model_dump_json(exclude={"default_limit"})

    def remarks(self) -> list[str]:
        """Return the report's warnings about these settings."""
        remarks = []
        if self.dropped:
            remarks.append(
                f"{self.model} was sent no {' and no '.join(self.dropped)}, which its provider does not take."
            )
        if self.default_limit:
            remarks.append(
                f"{self.model}: its provider ends replies at {self.default_limit:,} tokens by default. "
                "--max-tokens sets another limit for the models under test."
            )
        return remarks
