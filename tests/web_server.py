"""An HTTP server on loopback, whose pages are plain functions."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit


class WebServer(ThreadingHTTPServer):
    """`pages[path](query)` gives a body, or a status with its headers and the pieces of its body."""

    def __init__(self, **pages):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.pages = {f"/{name}": page for name, page in pages.items()}
        self.requests = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Ignore a client that hangs up, as one that meets a limit does."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self.server.requests.append(SimpleNamespace(method=self.command, path=url.path, headers=self.headers))
        page = self.server.pages.get(url.path, lambda query: (404, {}, []))(dict(parse_qsl(url.query)))
        status, headers, pieces = (200, {}, [page.encode()]) if isinstance(page, str) else page
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in pieces:
            self.wfile.write(piece)

    do_POST = do_PUT = do_DELETE = do_HEAD = do_GET  # noqa: N815 - the names that http.server calls.

    def log_message(self, *_):
        pass
