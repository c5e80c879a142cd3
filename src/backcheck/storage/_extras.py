"""The optional parts of an installation, and how to get one that is missing."""

from importlib.util import find_spec

from backcheck.errors import InputError

EXTRAS = {
    "eval": ("inspect_ai",),
    "local": ("inspect_ai", "ctranslate2", "huggingface_hub", "ml_dtypes", "safetensors", "tokenizers"),
    "mcp": ("mcp", "mcp.server.mcpserver"),  # Its first major version lacks the second.
    "ray": ("ray",),
}
"""The modules that show each to be installed."""


def missing_extra(extra: str) -> str | None:
    """The command that installs it, or None if it is there."""
    return None if all(map(find_spec, EXTRAS[extra])) else f"pip install 'backcheck[{extra}]'"


def require_extra(extra: str, needed_by: str) -> None:
    if command := missing_extra(extra):
        raise InputError(f"{needed_by} needs the extra {extra}, which is not installed. Run: {command}")
