"""Generation settings as people type them."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from backcheck.errors import InputError

# Some providers' names hold an @ too, but never one before NAME=.
_SETTING = re.compile(r"@(?=[A-Za-z][\w-]*=)")
_OUR_NAMES = {"system_prompt": "system_message"}


def parse_settings(texts: Iterable[str]) -> dict[str, Any]:
    """Each is NAME=VALUE. A value is JSON or plain text, and `none` sends no such setting."""
    settings = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"The setting {text!r:.60} must be NAME=VALUE, such as top_p=0.9.")
        name = name.strip().lower().replace("-", "_")
        name = _OUR_NAMES.get(name, name)
        settings[name] = value if name == "system_message" else _value(name, value.strip())
    return settings


def split_entrant(name: str) -> tuple[str, dict[str, Any]]:
    """The model's own name, and the settings that follow it."""
    model, *settings = _SETTING.split(name)
    return model, parse_settings(settings)


def parse_models(texts: Iterable[str]) -> list[str]:
    """A comma within a setting's value parts nothing."""
    return [
        name.strip() for text in texts for name in re.split(r",(?=\s*[\w.-]+/)" if "=" in text else ",", text)
    ]


def parse_temperature(text: str) -> float | str:
    try:
        return "none" if text.lower() == "none" else float(text)
    except ValueError:
        raise InputError(f"The temperature must be a number or none, not {text!r:.40}.") from None


def parse_prompt(text: str) -> str:
    """The text itself, or that of the file that it names."""
    from backcheck.storage import read_text

    # Path.is_file raises on a text too long for a name.
    return read_text(Path(text), max_bytes=2**20).strip() if os.path.isfile(text) else text  # noqa: PTH113


def _value(name: str, text: str) -> Any:
    if name.startswith("reasoning_") and not text.isdigit():  # Here `none` is a value of its own.
        return text.lower()
    try:
        return None if text.lower() == "none" else json.loads(text)
    except (ValueError, RecursionError):
        return text
