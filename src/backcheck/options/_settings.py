"""Parses models' names and generation settings from the command line."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from backcheck.errors import InputError

# Matches the @ in `model@top_p=0.9`. A model's own name may contain @ too, so NAME= must follow.
_SETTING_SEPARATOR = re.compile(r"@(?=[A-Za-z][\w-]*=)")
# The label begins after the first = that does not belong to a setting in the model's name.
_LABELLED_MODEL = re.compile(r"((?:@[A-Za-z][\w-]*=|[^=])++)=(.+)")
# Maps our name for a setting to Inspect AI's, where they differ.
_INSPECT_NAMES = {"system_prompt": "system_message"}


def parse_settings(texts: Iterable[str]) -> dict[str, Any]:
    """Parse NAME=VALUE texts. A value is JSON or plain text, and `none` keeps the setting from being sent."""
    settings = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"The setting {text!r:.60} must be NAME=VALUE, such as top_p=0.9.")
        name = name.strip().lower().replace("-", "_")
        name = _INSPECT_NAMES.get(name, name)
        settings[name] = value if name == "system_message" else _parse_value(name, value.strip())
    return settings


def split_entrant(name: str) -> tuple[str, dict[str, Any]]:
    """Split a name such as `openai/gpt-5@top_p=0.9` into the model's name and its settings."""
    model, *settings = _SETTING_SEPARATOR.split(name)
    return model, parse_settings(settings)


def parse_models(texts: Iterable[str]) -> list[str]:
    """Split comma-separated model names. A comma inside a setting's value does not split."""
    return [
        name.strip() for text in texts for name in re.split(r",(?=\s*[\w.-]+/)" if "=" in text else ",", text)
    ]


def parse_labels(texts: Iterable[str]) -> dict[str, str]:
    """Parse MODEL=LABEL texts. The model's name may carry settings, as in `openai/gpt-5@top_p=0.9`."""
    labels = {}
    for text in texts:
        match = _LABELLED_MODEL.fullmatch(text)
        if not match or not match[2].strip():
            raise InputError(f"--label {text!r:.80} must be MODEL=LABEL, such as openai/gpt-4o=GPT-4o.")
        labels[match[1].strip()] = match[2].strip()
    return labels


def parse_temperature(text: str) -> float | str:
    try:
        return "none" if text.lower() == "none" else float(text)
    except ValueError:
        raise InputError(f"The temperature must be a number or none, not {text!r:.40}.") from None


def parse_prompt(text: str) -> str:
    """Return the content of the file that `text` names, or `text` itself if there is no such file."""
    from backcheck.storage import read_text

    # Unlike os.path.isfile, Path.is_file raises if the text is too long to be a file name.
    return read_text(Path(text), max_bytes=2**20).strip() if os.path.isfile(text) else text  # noqa: PTH113


def _parse_value(name: str, text: str) -> Any:
    # For a reasoning setting, `none` is a real value that is sent to the provider.
    if name.startswith("reasoning_") and not text.isdigit():
        return text.lower()
    try:
        return None if text.lower() == "none" else json.loads(text)
    except (ValueError, RecursionError):
        return text
