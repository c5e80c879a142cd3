"""Checks whether an optional part of Backcheck (a pip extra) is installed."""

from importlib.util import find_spec

from backcheck.errors import InputError

EXTRAS = {
    "eval": ("inspect_ai",),
    "local": ("inspect_ai", "ctranslate2", "huggingface_hub", "ml_dtypes", "safetensors", "tokenizers"),
    "mcp": ("mcp", "mcp.server.mcpserver"),  # Version 1 of mcp lacks the second module.
    "ray": ("ray",),
}
"""For each extra, the modules that show it to be installed."""


def missing_extra(extra: str) -> str | None:
    """Return the command that installs an extra, or None if it is installed."""
    return None if all(map(find_spec, EXTRAS[extra])) else f"pip install 'backcheck[{extra}]'"


def require_extra(extra: str, needed_by: str) -> None:
    """Raise `InputError` if an extra is missing. `needed_by` names the feature, for the message."""
    if command := missing_extra(extra):
        raise InputError(f"{needed_by} needs the extra {extra}, which is not installed. Run: {command}")
