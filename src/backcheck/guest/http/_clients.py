"""Patches each HTTP client at the point where it would open a socket.

`http.client` is under urllib, and so under pandas' readers. urllib3 is under requests, and so under ccxt,
pandas-datareader and most clients of a single service. httpx, aiohttp and curl_cffi stand alone.
"""

import http.client
from functools import partial
from typing import Any
from urllib.parse import urlencode

from backcheck.guest.http._messages import Exchange
from backcheck.guest.http._wire import Wire, origin_of
from backcheck.guest.importing import after_import


def patch_clients(exchange: Exchange) -> None:
    """Make every client pass its requests to `exchange`."""
    _patch_connections(exchange, http.client)
    for module, patch in {
        "urllib3.connection": _patch_connections,
        "httpx": _patch_httpx,
        "aiohttp.connector": _patch_aiohttp,
        "curl_cffi.requests": _patch_curl_cffi,
    }.items():
        after_import(module, partial(patch, exchange))


def _patch_connections(exchange: Exchange, module: Any) -> None:
    """Patch the connection classes of `http.client`, or their subclasses in urllib3."""

    def connect(connection: Any) -> None:
        scheme = "https" if connection.default_port == http.client.HTTPS_PORT else "http"
        # A script's proxy is passed over: the request is for the server at the far end of the tunnel.
        host, port = connection._tunnel_host or connection.host, connection._tunnel_port or connection.port
        connection.sock = Wire(origin_of(scheme, host, port), exchange)
        # The host checks the certificate. Without this, urllib3 would warn that nobody has.
        connection.is_verified = connection.proxy_is_verified = True

    module.HTTPConnection.connect = module.HTTPSConnection.connect = connect


def _patch_httpx(exchange: Exchange, httpx: Any) -> None:
    def handle(transport: object, request: Any) -> Any:
        has_body = request.headers.get("Content-Length", "0") != "0" or "Transfer-Encoding" in request.headers
        url = request.url.copy_with(userinfo=b"")  # httpx has put the user and password in a header.
        try:
            response = exchange(request.method, str(url), request.headers.multi_items(), has_body)
        except ConnectionRefusedError as error:
            raise httpx.ConnectError(str(error), request=request) from None
        return httpx.Response(
            response.status, headers=response.headers, stream=httpx.ByteStream(response.body)
        )

    async def handle_async(transport: object, request: Any) -> Any:
        return handle(transport, request)

    httpx.HTTPTransport.handle_request = handle
    httpx.AsyncHTTPTransport.handle_async_request = handle_async


def _patch_aiohttp(exchange: Exchange, module: Any) -> None:
    import asyncio

    class Transport(asyncio.Transport):
        def __init__(self, wire: Wire, protocol: Any) -> None:
            super().__init__()
            self._wire, self._protocol = wire, protocol
            self._is_closing = False

        def write(self, data: Any) -> None:
            had_request = self._wire.has_request
            self._wire.sendall(data)
            if self._wire.has_request and not had_request:
                asyncio.get_running_loop().call_soon(self._respond)

        def _respond(self) -> None:
            try:
                self._protocol.data_received(self._wire.makefile().read())
            except ConnectionRefusedError as error:
                self._is_closing = True
                self._protocol.connection_lost(error)

        def close(self) -> None:
            if not self._is_closing:
                self._is_closing = True
                self._protocol._loop.call_soon(self._protocol.connection_lost, None)

        abort = close

        def is_closing(self) -> bool:
            return self._is_closing

    async def create_connection(connector: Any, request: Any, *_: object) -> Any:
        scheme = "https" if request.is_ssl() else "http"
        wire = Wire(origin_of(scheme, request.url.raw_host, request.url.port), exchange)
        protocol = connector._factory()
        protocol.connection_made(Transport(wire, protocol))
        return protocol

    module.TCPConnector._create_connection = create_connection


def _patch_curl_cffi(exchange: Exchange, requests: Any) -> None:
    """Patch curl_cffi's sessions. Everything below them is compiled code."""

    def request(session: Any, method: str, url: str, params: Any = None, **options: Any) -> Any:
        if params:
            url += ("&" if "?" in url else "?") + urlencode(params, doseq=True)
        headers = {**session.headers, **(options.get("headers") or {})}
        has_body = any(options.get(name) is not None for name in ("data", "json", "multipart"))
        response = exchange(method.upper(), url, headers.items(), has_body)
        reply = requests.Response()
        reply.url, reply.content, reply.headers = url, response.body, requests.Headers(response.headers)
        reply.status_code, reply.reason = response.status, response.reason
        reply.ok = response.status < http.client.BAD_REQUEST
        return reply

    async def request_async(*arguments: Any, **options: Any) -> Any:
        return request(*arguments, **options)

    requests.Session.request = request
    requests.AsyncSession.request = request_async
