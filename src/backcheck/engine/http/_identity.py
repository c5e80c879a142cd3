"""Recognises a request that a script makes again, and the requests that are pages of one series.

A script sees the same clock in every run, so a later run asks for the same dates as the first. A request
counts as a repeat if it differs from a recorded one only in its nonces and signatures. Any other request
depends on the altered prices, and has no recorded answer.
"""

import re
from collections.abc import Hashable

from backcheck.engine.http._request import Request

# Seconds or finer since 1970, a date with or without its hyphens, or a month.
_TIME = re.compile(
    r"(?<![\d.])(\d{9,10}(\d{3}){0,3}|(19|20)\d\d([01]\d[0-3]\d|[-/_][01]\d([-/_][0-3]\d)?))(?!\d)"
    r"([T ]\d\d:[\d:.]+)?"
)
_NONCE = re.compile(
    r"_|nonce|sig|sign|signature|hmac|rand|random|rnd|uuid|request_?id|cache_?bust(er)?|nocache", re.I
)
_PAGING = re.compile(
    r".*(page|cursor|next|continuation).*|(start|end|from|to|since|until|after|before|begin)"
    r"(_?(time|date|ts|at|id|str))?|date_?(from|to)|offset|skip|limit|count|(output)?size|period[12]|d[12]"
    r"|date|day|month|year",
    re.IGNORECASE,
)
# These headers say who asks and when, and not what is asked for.
_INCIDENTAL_HEADER = re.compile(r"sign|nonce|time|date|auth|token|key|-id$|agent|cookie|trace|referer", re.I)


def identity_of(request: Request) -> Hashable:
    """Return everything in a request that chooses its answer."""
    headers = {
        (name.lower(), value) for name, value in request.headers if not _INCIDENTAL_HEADER.search(name)
    }
    return request.server, request.url.path, tuple(_chosen_parameters(request)), frozenset(headers)


def series_of(request: Request) -> str:
    """Return a text that is the same for all pages of one series: the URL without what selects the page."""
    parameters = [
        (name, value)
        for name, value in _chosen_parameters(request)
        if not (_PAGING.fullmatch(name) or _TIME.match(value))
    ]
    path = re.sub(r"(?i)(page[-_/]?)\d+", r"\1", _TIME.sub("", request.url.path))
    return repr((request.server, path, parameters))


def _chosen_parameters(request: Request) -> list[tuple[str, str]]:
    """Return the query, sorted by name, without its nonces and signatures."""
    parameters = sorted(request.url.params.multi_items(), key=lambda parameter: parameter[0])
    # A signed request is also stamped with the moment of its signing.
    is_signed = any(name.lower() in ("signature", "sign") for name, _ in parameters)
    return [
        (name, value)
        for name, value in parameters
        if not (_NONCE.fullmatch(name) or (is_signed and name == "timestamp"))
    ]
