"""The `backcheck` command: parse arguments, call the API, print."""

from backcheck.cli._main import main

__all__ = ["main"]
