"""Which requests leave the host, and what they carry. Every server is on loopback."""

import gzip
import threading
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from web_server import WebServer

from backcheck.engine.http import _fetching, hide_secrets, services
from backcheck.engine.http._errors import RefusedError
from backcheck.engine.http._fetching import Fetcher
from backcheck.engine.http._gate import Gate
from backcheck.engine.http._identity import identity_of, series_of
from backcheck.engine.http._request import Request, parse_url
from backcheck.errors import InputError
from backcheck.market import UnservedError


def request(url, method="GET", has_body=False, **headers):
    return Request(method, parse_url(url), tuple(headers.items()), has_body)


def fetch(url, *allowed, has_data=False, **fields):
    fetcher = Fetcher(Gate(allowed, has_data=has_data))
    try:
        return fetcher.fetch(request(url, **fields))
    finally:
        fetcher.close()


def redirect(url, **headers):
    return lambda query: (302, {"Location": url, **headers}, [])


@pytest.fixture
def server():
    with WebServer(prices=lambda query: "1,2") as running:
        yield running


@pytest.fixture
def elsewhere():
    with WebServer(prices=lambda query: "3,4") as running:
        yield running


@pytest.fixture
def exchange(server, monkeypatch):
    """The server in Binance's place, as the only public service."""
    monkeypatch.setattr(services, "SERVICES", [replace(services.binance.SERVICE, hosts=(server.host,))])
    server.pages["/api/v3/klines"] = lambda query: "[]"
    return server


def test_only_the_allowed_port_of_a_host_is_asked(server, elsewhere):
    assert fetch(f"{server.url}/prices", server.host).body == b"1,2"
    for allowed in ([], [server.host], ["127.0.0.1"]):
        with pytest.raises(RefusedError, match=f"give --allow-host {elsewhere.host}"):
            fetch(f"{elsewhere.url}/prices", *allowed)
    assert not elsewhere.requests


def test_a_host_with_no_port_stands_for_the_ports_of_http_and_https():
    urls = ["http://a.example", "https://A.example.", "https://a.example:8443", "https://b.a.example"]
    for allowed, verdicts in {"a.example": [1, 1, 0, 0], "a.example:443": [0, 1, 0, 0]}.items():
        assert [Gate([allowed], has_data=False).is_allowed(request(url)) for url in urls] == verdicts


@pytest.mark.parametrize(
    "fields",
    [
        *({"method": method} for method in ("POST", "PUT", "DELETE", "HEAD", "get")),
        {"has_body": True},
        {"X-HTTP-Method-Override": "POST"},
        {"x_method_override": "POST"},
        {"X-Note": "a\r\n\r\nPOST /order HTTP/1.1"},
        {"X Note": "a"},
    ],
)
def test_nothing_but_a_plain_get_is_sent(server, fields):
    with pytest.raises(RefusedError, match=server.host):
        fetch(f"{server.url}/prices", server.host, **fields)
    assert not server.requests


@pytest.mark.parametrize(
    "url",
    ["http://{}/prices?_method=POST", "http://me:pw@{}/prices", "ftp://{}/prices", "http://{}/a\r\nb", "{}"],
)
def test_an_odd_url_is_refused(server, url):
    with pytest.raises(RefusedError) as refusal:
        fetch(url.format(server.host), server.host)
    assert not server.requests
    assert "pw" not in str(refusal.value)


@pytest.mark.parametrize(
    "text", ["", "http://a.example", "a.example/path", "a.example:x", "me@a.example", "*"]
)
def test_an_allowed_host_is_only_a_host(text):
    with pytest.raises(InputError, match="HOST or HOST:PORT"):
        Gate([text], has_data=False)


def test_a_service_is_asked_for_prices_and_never_about_an_account(exchange):
    assert fetch(f"{exchange.url}/api/v3/klines").body == b"[]"
    for path in ("account", "order", "klines/../order", "klines/%2e%2e/order", "klines;/order"):
        with pytest.raises(RefusedError, match="no account can be reached"):
            fetch(f"{exchange.url}/api/v3/{path}", exchange.host)
    assert len(exchange.requests) == 1


def test_with_data_not_even_a_redirect_reaches_a_service(exchange, elsewhere):
    elsewhere.pages["/moved"] = redirect(f"{exchange.url}/api/v3/klines")
    with pytest.raises(RefusedError, match="was not sent"):
        fetch(f"{elsewhere.url}/moved", elsewhere.host, exchange.host, has_data=True)
    assert not exchange.requests


def test_each_redirect_is_checked_and_carries_no_credential_to_another_server(server, elsewhere):
    server.pages |= {"/moved": redirect(f"{elsewhere.url}/prices"), "/loop": redirect("/loop")}
    with pytest.raises(RefusedError, match=f"redirect.*--allow-host {elsewhere.host}"):
        fetch(f"{server.url}/moved", server.host)
    assert not elsewhere.requests
    headers = {"Authorization": "Bearer 1", "X-Api-Key": "2", "Accept": "text/csv"}
    assert fetch(f"{server.url}/moved", server.host, elsewhere.host, **headers).body == b"3,4"
    assert [name for name in headers if name in server.requests[-1].headers] == list(headers)
    assert [name for name in headers if name in elsewhere.requests[-1].headers] == ["Accept"]
    with pytest.raises(RefusedError, match="limit of 5 redirects"):
        fetch(f"{server.url}/loop", server.host)


def test_the_host_adds_nothing_of_the_users_and_names_the_true_server(
    server, elsewhere, tmp_path, monkeypatch
):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password mine")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", elsewhere.url)
    server.pages["/login"] = redirect("/prices", **{"Set-Cookie": "session=1"})
    fetch(f"{server.url}/login", server.host, Host="inner.example", **{"X-Forwarded-Host": "inner.example"})
    assert dict(server.requests[-1].headers) == {"Host": server.host, "Accept-Encoding": "gzip"}
    assert not elsewhere.requests


def test_size_counts_after_decompression(server, monkeypatch):
    monkeypatch.setattr(_fetching, "MAX_BYTES", 2**20)
    server.pages["/zeros"] = lambda query: (
        200,
        {"Content-Encoding": "gzip"},
        [gzip.compress(bytes(int(query["n"])))],
    )
    server.pages["/twice"] = lambda query: (200, {"Content-Encoding": "gzip, gzip"}, [])
    response = fetch(f"{server.url}/zeros?n=1000", server.host)
    assert response.body == bytes(1000)
    assert "content-encoding" not in dict(response.headers)
    with pytest.raises(UnservedError, match="limit of 1 MB"):
        fetch(f"{server.url}/zeros?n=2000000", server.host)
    with pytest.raises(RefusedError, match="compressed"):
        fetch(f"{server.url}/twice", server.host)


def test_an_answer_that_trickles_in_for_ever_is_cut_off(server, monkeypatch):
    def trickle():
        while not threading.Event().wait(0.01):
            yield b"0"

    monkeypatch.setattr(_fetching, "MAX_SECONDS_EACH", 0.2)
    server.pages["/slow"] = lambda query: (200, {}, trickle())
    with pytest.raises(UnservedError, match=r"limit of 0\.2 seconds"):
        fetch(f"{server.url}/slow", server.host)


def test_a_busy_server_is_asked_again_within_the_limit_on_requests(server, monkeypatch):
    server.pages["/busy"] = lambda query: (
        "5" if len(server.requests) % 3 == 0 else (429, {"Retry-After": "0"}, [])
    )
    assert fetch(f"{server.url}/busy", server.host).body == b"5"
    monkeypatch.setattr(_fetching, "MAX_REQUESTS", 2)
    with pytest.raises(UnservedError, match="limit of 2 HTTP requests"):
        fetch(f"{server.url}/busy", server.host)
    assert len(server.requests) == 5


def test_a_server_that_is_down_is_named(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(RefusedError, match=f"{server.host} could not be reached"):
        fetch(f"{server.url}/prices", server.host)


def test_credentials_are_not_shown():
    token = "123456:AAH4kq9ZxT7bn2WmP0sLr5VdYc8"
    assert request(f"https://a.example/bot{token}/bars?apikey=hush").shown == "a.example/.../bars"
    text = f"404 for url: https://me:hush@a.example/{token}/x?symbol=SPY&api_token=hush&signature=hush (why)"
    assert (
        hide_secrets(text)
        == "404 for url: https://a.example/.../x?symbol=SPY&api_token=...&signature=... (why)"
    )


NOON = 1_717_243_200  # 2024-06-01 12:00 UTC.


@pytest.mark.parametrize(
    ("first", "later", "is_repeat"),
    [
        ("a=1&b=2", "b=2&a=1", True),
        ("nonce=1&_=5", "nonce=2&_=6", True),
        (f"timestamp={NOON}&signature=ab", f"timestamp={NOON + 1}&signature=cd", True),
        (f"timestamp={NOON}", f"timestamp={NOON + 1}", False),
        ("day=2020-03-02", "day=2020-03-03", False),
        ("token=ETH", "token=BTC", False),
    ],
)
def test_a_repeat_differs_only_in_its_nonces(first, later, is_repeat):
    identities = {identity_of(request(f"https://a.example/bars?{query}")) for query in (first, later)}
    assert (len(identities) == 1) == is_repeat


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        (f"k?symbol=A&startTime={NOON}000&limit=5", "k?symbol=A&limit=9", True),
        ("k?symbol=A&page=1", "k?symbol=A&page=2&page_token=x", True),
        ("A/2020-01-01/2020-12-31", "A/2021-01-01/2021-12-31", True),
        ("A-1h-2024-01.zip", "A-1h-2024-02.zip", True),
        ("k?symbol=A", "k?symbol=B", False),
        ("k?symbol=A&interval=1h", "k?symbol=A&interval=1d", False),
        ("2001.csv", "2002.csv", False),
    ],
)
def test_pages_of_one_series_are_told_from_other_series(first, second, is_same):
    series = {series_of(request(f"https://a.example/{path}")) for path in (first, second)}
    assert (len(series) == 1) == is_same


@given(
    st.lists(
        st.sampled_from(["a.example", "b.example", *"@:/\\#?.%[] \t", "8080", "%40", "\u3002"]), max_size=7
    )
)
def test_whatever_is_admitted_goes_to_the_allowed_server(parts):
    try:
        url = Gate(["a.example"], has_data=True).admit(request("http://" + "".join(parts))).url
    except RefusedError:
        return
    assert (url.host.removesuffix("."), url.port, url.userinfo) == ("a.example", None, b"")
