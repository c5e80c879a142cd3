"""Decides which HTTP requests may leave this machine. Each redirect is checked too."""

import re
from collections.abc import Sequence
from dataclasses import replace

from backcheck.engine.http import services
from backcheck.engine.http._errors import RefusedError
from backcheck.engine.http._request import DEFAULT_PORTS, Request, host_of, parse_url
from backcheck.errors import InputError

# Web frameworks read these as "treat this GET as another method".
_OVERRIDE_HEADER = re.compile(r"x-(http-)?method(-override)?")
_OVERRIDE_PARAMETERS = ("_method", "_httpmethod", "$httpmethod", "x-http-method-override")
# These could name another server or path, change how the message is framed, or ask for part of a body.
_DROPPED_HEADER = re.compile(
    r"host|connection|keep-alive|upgrade|te|trailer|expect|transfer-encoding|content-length|accept-encoding"
    r"|range|if-.*|proxy-.*|forwarded|x-forwarded-.*|x-original-.*|x-rewrite-url|x-host"
)
_HEADER_NAME = re.compile(r"[A-Za-z0-9_.-]+")
_HEADER_VALUE = re.compile(r"[\t\x20-\x7e]*")


class Gate:
    """The rules for one audit. With `has_data`, the user gave `--data`, so no price service is asked."""

    def __init__(self, allowed_hosts: Sequence[str], *, has_data: bool) -> None:
        self._allowed_servers = {server for text in allowed_hosts for server in _parse_allowed_host(text)}
        self._has_data = has_data

    def is_answered_locally(self, service: services.Service) -> bool:
        """Return whether Backcheck answers in a service's place, so that nothing may be sent to it."""
        return self._has_data or service.is_always_local

    def is_allowed(self, request: Request) -> bool:
        """Return whether `--allow-host` names a request's server."""
        url = request.url
        return (host_of(url), url.port or DEFAULT_PORTS[url.scheme]) in self._allowed_servers

    def admit(self, request: Request) -> Request:
        """Return the request as it may be sent, or raise `RefusedError`."""
        check_only_reads(request)
        url = request.url
        if service := services.service_at(request.server):
            service.route(request)
            if self.is_answered_locally(service):
                raise RefusedError(
                    f"A request to {request.shown} was not sent, since Backcheck answers for that service."
                )
            if (
                ":" not in request.server
            ):  # A script may name a service by http, which anyone on the way can read.
                url = url.copy_with(scheme="https", port=None)
        elif not self.is_allowed(request):
            raise RefusedError(
                f"A request to {request.server} was refused, because that is not one of the public price "
                f"services. To allow it, give --allow-host {request.server}."
            )
        headers = []
        for name, value in request.headers:
            if not (_HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(value)):
                raise RefusedError(
                    f"A request to {request.server} was refused, because a header is not one line of ASCII."
                )
            if not _DROPPED_HEADER.fullmatch(_normal_name(name)):
                headers.append((name, value.strip()))
        return replace(request, url=url, headers=tuple(headers))


def check_only_reads(request: Request) -> None:
    """Raise `RefusedError` unless the request is a plain GET, which cannot place an order."""
    has_override = any(_OVERRIDE_HEADER.fullmatch(_normal_name(name)) for name, _ in request.headers) or any(
        name.lower() in _OVERRIDE_PARAMETERS for name in request.url.params
    )
    if request.method != "GET":
        kind = f"A {request.method} request"
    elif request.has_body:
        kind = "A GET request with a body"
    elif has_override:
        kind = "A GET request that names another method"
    else:
        return
    raise RefusedError(
        f"{kind} to {request.server} was refused. Only plain GET requests are ever sent, even with "
        "--allow-host, so that no order can be placed."
    )


def _normal_name(header: str) -> str:
    """Return a header's name as many servers read it: in any letter case, with `_` or `.` for `-`."""
    return re.sub(r"[_.]", "-", header.lower())


def _parse_allowed_host(text: str) -> list[tuple[str, int]]:
    """Return each host and port that one value of `--allow-host` allows."""
    problem = f"--allow-host takes HOST or HOST:PORT, such as prices.example.com:8080, not {text!r:.100}."
    try:
        url = parse_url(f"http://{text}")
    except RefusedError:
        raise InputError(problem) from None
    if re.search(r"[/?#]", text):
        raise InputError(problem)
    port = re.search(r":([0-9]+)$", text)
    return [(host_of(url), int(number)) for number in (port.groups() if port else DEFAULT_PORTS.values())]
