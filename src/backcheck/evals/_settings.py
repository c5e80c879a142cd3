"""Checks generation settings, which come from a run's options or from a name like `gpt-5@top_p=0.9`."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from inspect_ai.model import GenerateConfig
from pydantic import ValidationError

from backcheck.errors import InputError
from backcheck.storage import describe_invalid

# With these settings, a reply could come from a different model, or from a cache, without the run showing it.
_FORBIDDEN_SETTINGS = ("fallback_models", "cache")


def generate_config(settings: Mapping[str, Any]) -> GenerateConfig:
    """Return the settings as Inspect AI's config. Raise `InputError` for a bad name or value."""
    known = [name for name in GenerateConfig.model_fields if name not in _FORBIDDEN_SETTINGS]
    for name in settings:
        if name not in known:
            matches = get_close_matches(name, known, 1)
            hint = f" Did you mean {matches[0]}?" if matches else ""
            raise InputError(
                f"{name!r:.40} is not a generation setting that a run can have.{hint} A provider's own "
                'setting goes in extra_body, such as extra_body={"min_p": 0.05}.'
            )
    try:
        return GenerateConfig.model_validate(dict(settings))
    except ValidationError as error:
        raise InputError(f"Among the generation settings, {describe_invalid(error)}") from None
