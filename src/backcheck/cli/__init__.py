"""Implements the `backcheck` command, which parses arguments, calls the API and prints the outcome."""

from backcheck.cli._main import main

__all__ = ["main"]
