"""Watching and holding calls, on HTTP, TLS and protocols that the proxy cannot read."""

import http.client
import http.server
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import trustme

from ordeal.core.errors import ConfigError, HarnessError
from ordeal.net.link import LinkProxy

from .support import PATIENCE, echo, is_silent, read_all, read_exactly, read_head, reset, until
from .test_link import ANYWHERE, GET, OK, web


def get(path):
    return GET.replace(b"/", path, 1)


def test_only_the_named_occurrence_is_held(linked):
    seen = []
    link, connect = linked(web(seen))
    assert link.protocol is None
    hold = link.hold("GET /orders/?", 2)
    first, second = connect(), connect()
    with link.watch() as calls:
        for path in (b"/orders/1?token=a", b"/health"):
            first.sendall(get(path))
            assert read_head(first) == OK
        with link.watch() as later:
            second.sendall(get(b"/orders/2"))
            assert hold.reached.wait(PATIENCE)
        first.sendall(get(b"/orders/3"))
        assert read_head(first) == OK
    link.heal()
    assert is_silent(second) and len(seen) == 3
    hold.release()
    hold.discard()
    assert read_head(second) == OK
    assert [call.connection for call in calls] == [1, 1, 2, 1] and later == calls[2:3]
    assert (link.protocol, link.calls, link.connections) == ("http", 4, 2)


@pytest.mark.parametrize("leave", [socket.socket.close, reset])
@pytest.mark.parametrize("fate", ["release", "discard"])
def test_a_held_call_outlives_its_caller(linked, leave, fate):
    heard = []
    link, connect = linked(lambda sock: heard.append(sock.recv(100)))
    hold = link.hold("call")
    sock = connect()
    sock.sendall(b"charge")
    assert hold.reached.wait(PATIENCE)
    until(lambda: all(relay._phase == "open" for relay in list(link._board.relays)))
    leave(sock)
    until(lambda: all(relay._caller.ended for relay in list(link._board.relays)))
    assert not heard
    getattr(hold, fate)()
    until(lambda: heard)
    assert heard == [b"charge" if fate == "release" else b""]


@pytest.mark.parametrize("fate", ["release", "discard"])
def test_ending_a_hold_that_was_not_reached_cancels_it(linked, fate):
    go = threading.Event()
    link, connect = linked(lambda sock: (go.wait(), echo(sock)))
    holds = [link.hold("call"), link.hold("call", reply=True)]
    getattr(holds[0], fate)()
    sock = connect()
    sock.sendall(b"?")
    until(lambda: link.calls)
    getattr(holds[1], fate)()
    go.set()
    assert sock.recv(1) == b"?" and not any(hold.reached.is_set() for hold in holds)


def test_pipelined_requests_and_replies_are_held_one_by_one(linked):
    seen = []
    link, connect = linked(web(seen))
    reply, request = link.hold("GET /b", reply=True), link.hold("GET /c")
    sock = connect()
    sock.sendall(get(b"/a") + get(b"/b") + get(b"/c"))
    assert reply.reached.wait(PATIENCE) and request.reached.is_set()
    assert read_head(sock) == OK and is_silent(sock) and len(seen) == 2
    reply.release()
    assert read_head(sock) == OK and is_silent(sock)
    request.discard()
    assert read_all(sock) == b"" and len(seen) == 2


def test_close_discards_holds_and_start_counts_afresh(linked):
    seen = []
    link, connect = linked(web(seen))
    hold, _ = link.hold("GET /"), link.hold("GET /", 2)
    connect().sendall(GET)
    assert hold.reached.wait(PATIENCE)
    link.close()
    hold.release()
    link.start()
    sock = connect()
    sock.sendall(GET)
    assert (read_head(sock), len(seen), link.calls, link.connections) == (OK, 1, 1, 1)


def test_bad_holds_are_refused():
    link = LinkProxy(ANYWHERE, lambda: None)
    with pytest.raises(ConfigError, match="occurrence is 0"):
        link.hold("call", 0)
    with pytest.raises(HarnessError, match="not running"):
        link.hold("call")


class Chunked(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_HEAD(self):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def do_POST(self):
        while size := int(self.rfile.readline(), 16):
            self.rfile.read(size + 2)
        self.rfile.readline()
        self.server.append(self.path)
        self.do_HEAD()
        self.wfile.write(b"%x\r\n%s\r\n0\r\nTrailer: x\r\n\r\n" % (len(OK), OK))

    def log_message(self, *_):
        pass


def post(client, path):
    client.request("POST", path, iter([GET, bytes(100_000)]))
    return client.getresponse().read()


def test_chunked_bodies_on_a_kept_connection(linked):
    done = []
    link, _ = linked(lambda sock: Chunked(sock, None, done))
    hold = link.hold("POST /pay/?", 2, reply=True)
    with (
        closing(http.client.HTTPConnection(*link.address)) as client,
        ThreadPoolExecutor() as pool,
        link.watch() as calls,
    ):
        assert post(client, "/pay/1") == OK
        client.request("HEAD", "/")
        client.getresponse().read()
        second = pool.submit(post, client, "/pay/2")
        assert hold.reached.wait(PATIENCE)
        assert done == ["/pay/1", "/pay/2"] and not second.done()
        hold.release()
        assert second.result() == OK
    labels = [(call.label, call.writes) for call in calls]
    assert labels == [("POST /pay/?", True), ("HEAD /", False), ("POST /pay/?", True)]


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_drop_reply_passes_a_tls_handshake(linked, monkeypatch, version):
    monkeypatch.setattr("ordeal.net.relay._TICKETS", 0.5)
    authority, done = trustme.CA(), []
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.configure_trust(client)
    server.maximum_version = version

    def talk(sock):
        with server.wrap_socket(sock, server_side=True) as secure:
            Chunked(secure, None, done)

    link, _ = linked(talk)
    link.inject("drop_reply")
    https = http.client.HTTPSConnection(*link.address, context=client)
    with closing(https), pytest.raises(OSError):
        post(https, "/pay")
    assert (done, link.affected, link.protocol, link.calls) == (["/pay"], 1, "tls", 1)


@pytest.mark.parametrize(
    ("login", "goodbye", "practice"),
    [
        (b"LOGIN shop k3y\n", b"", 0),
        (b"IDENT shop-%d\n", b"", 1),
        (b'{"op": "open", "nonce": %d}\n', b"QUIT\n", 1),
        (b"\x01\x00\x07%d\n", b"", 1),
    ],
)
def test_drop_reply_passes_a_one_line_login(linked, login, goodbye, practice):
    lines = []

    def bank(sock):
        with sock.makefile("rb") as reader:
            for line in reader:
                lines.append(line)
                sock.sendall(b"ok")

    def charge():
        with connect() as sock:
            said = [login.replace(b"%d", b"%d" % len(lines)), b"charge 5\n", goodbye]
            for line in filter(None, said):
                sock.sendall(line)
                if read_exactly(sock, 2) != b"ok":
                    return False
        return True

    link, connect = linked(bank)
    assert all(charge() for _ in range(practice))
    until(lambda: not link._board.relays)
    link.inject("drop_reply")
    assert not charge() and not charge()
    assert (lines.count(b"charge 5\n"), link.affected, link.protocol) == (practice + 2, 2, "opaque")
