"""Reads an HTTP request that comes from the sandbox, and says how it may be shown to the user.

A URL is parsed once. The same parsed URL is checked and sent, so no spelling can mean one server to the check
and another to the client.
"""

import re
from dataclasses import dataclass

import httpx

_DEFAULT_PORTS = (None, 80, 443)
_MAX_SHOWN_CHARACTERS = 150
_SECRET_PARAMETER = re.compile(
    r"([?&][\w-]*(?:key|token|secret|signature|password|auth|crumb)[\w-]*=)[^&]+", re.I
)
# API keys are long runs of letters and digits. No symbol or date is that long.
_SECRET_IN_PATH = re.compile(r"(?<=/)(?=[A-Za-z:_-]*\d)[\w:-]*[A-Za-z\d]{20}[\w:-]*")
_URL_IN_TEXT = re.compile(r"(?:https?://|(?<=url: )/)[^\s'\"]+")


class RefusedError(Exception):
    """A request is not answered. The message tells the user why, and the script sees a failed connection."""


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
        path = _SECRET_IN_PATH.sub("...", self.url.raw_path.decode().partition("?")[0])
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


def server_of(url: httpx.URL) -> str:
    """Return a URL's host, with its port unless that is 80 or 443. `--allow-host` takes this form."""
    host = url.raw_host.decode().removesuffix(".")
    if ":" in host:
        host = f"[{host}]"
    return host if url.port in _DEFAULT_PORTS else f"{host}:{url.port}"


def hide_secrets(text: str) -> str:
    """Return `text` without the credentials in any URL that it quotes, as a library's error message does."""

    def hide(url: re.Match[str]) -> str:
        hidden = _SECRET_PARAMETER.sub(r"\1...", url[0])
        return _SECRET_IN_PATH.sub("...", re.sub(r"//[^/@]*@", "//", hidden))

    return _URL_IN_TEXT.sub(hide, text)
