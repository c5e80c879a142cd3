"""Generation settings: a run's, and those that follow a model's name, as in `openai/gpt-5@top_p=0.9`."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from inspect_ai.model import GenerateConfig
from pydantic import ValidationError

from backcheck.errors import InputError
from backcheck.storage import describe_invalid

# With any of these, a reply could come from another model or an earlier call than the one recorded.
_REFUSED = ("fallback_models", "cache")


def config_of(settings: Mapping[str, Any]) -> GenerateConfig:
    """Raises `InputError` for one that Inspect does not have."""
    known = [name for name in GenerateConfig.model_fields if name not in _REFUSED]
    for name in settings:
        if name not in known:
            meant = "".join(f" Did you mean {each}?" for each in get_close_matches(name, known, 1))
            raise InputError(
                f"{name!r:.40} is not a generation setting that a run can have.{meant} A provider's own "
                'goes in extra_body, such as extra_body={"min_p": 0.05}.'
            )
    try:
        return GenerateConfig.model_validate(dict(settings))
    except ValidationError as error:
        raise InputError(f"Among the generation settings, {describe_invalid(error)}") from None
