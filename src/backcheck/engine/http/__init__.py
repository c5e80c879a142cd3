"""Answers a script's HTTP requests on the host: from `--data`, from a server, or from what was recorded."""

from backcheck.engine.http._errors import UnrecordedError
from backcheck.engine.http._secrets import hide_secrets
from backcheck.engine.http._web import Web

__all__ = ["UnrecordedError", "Web", "hide_secrets"]
