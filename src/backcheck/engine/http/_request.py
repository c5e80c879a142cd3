"""Reads an HTTP request that comes from the sandbox, and says how it may be shown to the user.

A URL is parsed once. The same parsed URL is checked and sent, so no spelling can mean one server to the check
and another to the client.
"""

import re
from dataclasses import dataclass

import httpx

from backcheck.engine.http._errors import RefusedError
from backcheck.engine.http._secrets import hide_in_path

DEFAULT_PORTS = {"http": 80, "https": 443}
_MAX_SHOWN_CHARACTERS = 150


@dataclass(frozen=True)
class Request:
    """A request as a script's client library made it."""

    method: str
    url: httpx.URL
    headers: tuple[tuple[str, str], ...] = ()
    has_body: bool = False

    @property
    def server(self) -> str:
        return server_of(self.url)

    @property
    def shown(self) -> str:
        """The server and the path. The query is left out, since it often holds an API key."""
        path = hide_in_path(self.url.raw_path.decode().partition("?")[0])
        return (self.server + path)[:_MAX_SHOWN_CHARACTERS]


def parse_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    """Return an http or https URL, which may be relative to `base`. Raises `RefusedError`."""
    try:
        url = base.join(text) if base else httpx.URL(text)
        is_valid = url.scheme in ("http", "https") and url.host and re.fullmatch(rb"[\w.:-]+", url.raw_host)
    except (httpx.InvalidURL, ValueError):
        is_valid = False
    if not is_valid or (url.port is not None and not 0 < url.port < 2**16):
        raise RefusedError("A request was refused, because its address is not a valid http or https URL.")
    if url.userinfo:
        raise RefusedError(
            f"A request to {server_of(url)} was refused, because its URL holds a user name or a password."
        )
    return url.copy_with(fragment=None)


def host_of(url: httpx.URL) -> str:
    """Return a URL's host in ASCII and in lower case, without the dot that may end it."""
    return url.raw_host.decode().removesuffix(".")


def server_of(url: httpx.URL) -> str:
    """Return a URL's host, with its port unless that is 80 or 443. `--allow-host` takes this form."""
    host = f"[{host_of(url)}]" if ":" in host_of(url) else host_of(url)
    return host if url.port in (None, *DEFAULT_PORTS.values()) else f"{host}:{url.port}"
