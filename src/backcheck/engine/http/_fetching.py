"""Sends a script's GET requests from the host, within limits of number, size and time.

Nothing of the user's is added to a request: no cookie, and no login from `.netrc`. The user's proxy and
certificate settings apply, except to a server on this machine.
"""

import re
import threading
import time
from dataclasses import replace
from http import HTTPStatus

import httpx

from backcheck.engine.http._errors import RefusedError
from backcheck.engine.http._gate import Gate
from backcheck.engine.http._request import Request, parse_url, server_of
from backcheck.guest.http import Response
from backcheck.market import UnservedError

MAX_REQUESTS = 2_000
"""Enough for the most bars that a price file may hold, in pages of 1,000."""
MAX_BYTES = 256 * 2**20
"""For all bodies together, after decompression. A price file has the same limit."""
MAX_SECONDS_EACH = 60
MAX_SECONDS = 900
_MAX_REDIRECTS = 5
# A script's own pauses are skipped in the sandbox, so the host keeps to the services' rate limits for it.
_SECONDS_BETWEEN_REQUESTS = 0.15
_RETRY_SECONDS = (1, 4)
_MAX_RETRY_SECONDS = 20
_BUSY_STATUSES = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE)
_THIS_MACHINE = re.compile(r"localhost|127(\.\d+){3}|::1")
# Any other header may hold a credential, so it does not follow a redirect to another server.
_HARMLESS_HEADERS = ("accept", "accept-language", "user-agent")
# These describe the body as it travelled, and the script gets it unpacked and with other numbers.
_TRANSPORT_HEADER = re.compile(r"connection|keep-alive|transfer-encoding|content-(length|encoding|md5)")


class Fetcher:
    """Sends the requests of one audit, one at a time."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._clients: dict[bool, httpx.Client] = {}
        """The key says whether the client is for servers on this machine."""
        self._sent = self._bytes = 0
        self._seconds = self._last_sent_at = 0.0

    def fetch(self, request: Request) -> Response:
        """Return the response at the end of any redirects.

        Raises:
            RefusedError: if the gate refuses the request or a redirect, or the server cannot be reached.
            UnservedError: if a limit is passed.
        """
        hop = self._gate.admit(request)
        for _ in range(_MAX_REDIRECTS + 1):
            reply, body = self._send_until_not_busy(hop)
            if not reply.has_redirect_location:
                headers = reply.headers.multi_items()
                kept = tuple(
                    (name, value) for name, value in headers if not _TRANSPORT_HEADER.fullmatch(name)
                )
                return Response(reply.status_code, kept, body)
            try:
                hop = self._gate.admit(_redirected(hop, reply.headers["location"]))
            except RefusedError as error:
                raise RefusedError(f"{request.server} answered with a redirect. {error}") from None
        raise RefusedError(
            f"{request.server} answered with more than the limit of {_MAX_REDIRECTS} redirects."
        )

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def _send_until_not_busy(self, request: Request) -> tuple[httpx.Response, bytes]:
        """Retry while the server is busy. The script's own retries would only get the recorded answer."""
        for seconds in _RETRY_SECONDS:
            reply, body = self._send(request, _SECONDS_BETWEEN_REQUESTS)
            if reply.status_code not in _BUSY_STATUSES:
                return reply, body
            asked = reply.headers.get("retry-after", "")
            pause = min(int(asked), _MAX_RETRY_SECONDS) if re.fullmatch(r"[0-9]{1,9}", asked) else seconds
            self._seconds += pause
            time.sleep(pause)
        return self._send(request, 0)

    def _send(self, request: Request, pause: float) -> tuple[httpx.Response, bytes]:
        self._sent += 1
        if self._sent > MAX_REQUESTS:
            raise _over_limit(f"makes more than the limit of {MAX_REQUESTS:,} HTTP requests")
        if self._seconds > MAX_SECONDS:
            raise _over_limit(f"waits for servers for longer than the limit of {MAX_SECONDS} seconds")
        is_local = bool(_THIS_MACHINE.fullmatch(request.url.host))
        if not is_local:
            time.sleep(max(0, self._last_sent_at + pause - time.monotonic()))
        client = self._client(is_local)
        self._last_sent_at = time.monotonic()
        # httpx limits only the wait for the next byte. Closing the client also ends a reply that trickles in.
        timer = threading.Timer(MAX_SECONDS_EACH, client.close)
        timer.start()
        try:
            return self._receive(client, request)
        except httpx.HTTPError as error:
            if client.is_closed or isinstance(error, httpx.ReadTimeout):
                limit = f"the limit of {MAX_SECONDS_EACH} seconds"
                raise _over_limit(f"waits for {request.server} for longer than {limit}") from None
            raise RefusedError(
                f"{request.server} could not be reached ({type(error).__name__}). To audit without it, give "
                "its prices with --data."
            ) from None
        finally:
            timer.cancel()
            self._seconds += time.monotonic() - self._last_sent_at

    def _client(self, is_local: bool) -> httpx.Client:
        if is_local not in self._clients:
            try:
                self._clients[is_local] = httpx.Client(trust_env=not is_local)
            except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
                raise UnservedError(
                    "The script's requests cannot be sent with the proxy or the certificates that your "
                    f"environment names ({type(error).__name__}). Check HTTPS_PROXY and SSL_CERT_FILE."
                ) from None
        return self._clients[is_local]

    def _receive(self, client: httpx.Client, request: Request) -> tuple[httpx.Response, bytes]:
        # A request that the client did not build gets none of the client's cookies.
        outgoing = httpx.Request(
            "GET",
            request.url,
            headers=[*request.headers, ("Accept-Encoding", "gzip")],
            extensions={"timeout": httpx.Timeout(MAX_SECONDS_EACH).as_dict()},
        )
        reply = client.send(outgoing, stream=True)
        try:
            # One layer of gzip unpacks a piece to at most 1,000 times its size. More layers have no bound.
            if reply.headers.get("content-encoding", "").lower() not in ("", "identity", "gzip", "deflate"):
                raise RefusedError(f"{request.server} compressed its answer in a way that was not asked for.")
            pieces = []
            for piece in reply.iter_bytes():
                self._bytes += len(piece)
                if self._bytes > MAX_BYTES:
                    raise _over_limit(f"downloads more than the limit of {MAX_BYTES // 2**20} MB")
                pieces.append(piece)
            return reply, b"".join(pieces)
        finally:
            reply.close()


def _redirected(request: Request, location: str) -> Request:
    url = parse_url(location, request.url)
    is_downgrade = (request.url.scheme, url.scheme) == ("https", "http")
    if server_of(url) == request.server and not is_downgrade:
        return replace(request, url=url)
    headers = tuple((name, value) for name, value in request.headers if name.lower() in _HARMLESS_HEADERS)
    return replace(request, url=url, headers=headers)


def _over_limit(action: str) -> UnservedError:
    return UnservedError(f"The script {action}. Ask for fewer prices, or give them with --data.")
