"""Stands in for a connection to a server, for the clients that write HTTP/1.1 themselves."""

import http.client
import io

from backcheck.guest.http._messages import Exchange

_END_OF_HEADERS = b"\r\n\r\n"


class Wire:
    """Takes the bytes of one request, and gives the bytes of its response.

    The methods are those that `http.client` and urllib3 call on a socket. `origin` is the scheme, host and
    port to which the client believes itself connected.
    """

    def __init__(self, origin: str, exchange: Exchange) -> None:
        self._origin = origin
        self._exchange = exchange
        self._written = bytearray()

    @property
    def has_request(self) -> bool:
        """Whether all of the request's headers have been written. A body is never needed."""
        return _END_OF_HEADERS in self._written

    def sendall(self, data: bytes) -> None:
        self._written += data

    def makefile(self, *_: object, **__: object) -> io.BytesIO:
        """Return the response as a file. Raise `ConnectionRefusedError` if the request is refused."""
        request = io.BytesIO(self._written)
        method, target, _version = request.readline().decode("latin-1").split()
        headers = http.client.parse_headers(request)
        has_body = headers.get("Content-Length", "0") != "0" or "Transfer-Encoding" in headers
        # A client that uses a proxy writes the whole URL.
        url = self._origin + target if target.startswith("/") else target
        response = self._exchange(method, url, headers.items(), has_body)
        lines = [
            f"HTTP/1.1 {response.status} {response.reason}",
            *(f"{name}: {value}" for name, value in response.headers),
            f"Content-Length: {len(response.body)}",
            "Connection: close",
        ]
        return io.BytesIO("\r\n".join(lines).encode("latin-1", "replace") + _END_OF_HEADERS + response.body)

    def close(self, *_: object) -> None:
        """Do nothing, since there is no socket."""

    settimeout = setsockopt = shutdown = close


def origin_of(scheme: str, host: str, port: int) -> str:
    """Return the start of a URL, such as `https://example.com:443`."""
    is_bare_ipv6 = ":" in host and not host.startswith("[")
    return f"{scheme}://[{host}]:{port}" if is_bare_ipv6 else f"{scheme}://{host}:{port}"
