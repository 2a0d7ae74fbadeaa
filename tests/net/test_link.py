import random
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import get_args

import pytest

from ordeal.core.errors import ConfigError, HarnessError
from ordeal.net.link import LinkMode, LinkProxy

from .support import dial, echo, is_silent, read_all, read_exactly, read_head, reset, until

ANYWHERE = ("127.0.0.1", 0)
MODES = get_args(LinkMode)
GET = b"GET / HTTP/1.1\r\nHost: x\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"


def web(seen):
    def talk(sock):
        while head := read_head(sock):
            seen.append(head)
            sock.sendall(OK)

    return talk


def greeter(sock):
    sock.sendall(b"220")
    echo(sock)


def ask(sock, data=b"ping"):
    sock.sendall(data)
    return read_exactly(sock, len(data))


def test_many_connections_at_once_keep_their_bytes_apart(linked):
    _, connect = linked(echo)
    socks = [connect() for _ in range(100)]
    for number, sock in enumerate(socks):
        sock.sendall(b"%03d" % number)
    assert [int(read_exactly(sock, 3)) for sock in socks] == list(range(100))


def test_each_side_can_finish_sending_and_still_listen(linked):
    _, connect = linked(lambda sock: sock.sendall(read_all(sock).upper()))
    sock = connect()
    sock.sendall(b"quiet")
    sock.shutdown(socket.SHUT_WR)
    assert read_all(sock) == b"QUIET"

    heard = []
    _, connect = linked(lambda sock: (sock.shutdown(socket.SHUT_WR), heard.append(read_all(sock))))
    sock = connect()
    assert read_all(sock) == b""
    sock.sendall(b"late")
    sock.close()
    until(lambda: heard == [b"late"])


@pytest.mark.parametrize("mode", [None, "hang"])
def test_a_sender_is_held_back_when_nothing_takes_its_bytes(linked, mode):
    go = threading.Event()
    link, connect = linked(lambda sock: (go.wait(), sock.sendall(b"%d" % len(read_all(sock)))))
    if mode:
        link.inject(mode)
    sock, sent = connect(), 0
    sock.settimeout(0.1)
    with pytest.raises(TimeoutError):
        while sent < 1 << 28:
            sent += sock.send(bytes(1 << 20))
    link.heal()
    go.set()
    sock.settimeout(30)
    sock.shutdown(socket.SHUT_WR)
    assert int(read_all(sock)) == sent


def test_a_reset_upstream_is_a_reset_after_its_last_words(linked):
    _, connect = linked(lambda sock: (sock.recv(1), sock.sendall(b"no"), reset(sock)))
    sock = connect()
    sock.sendall(b"?")
    assert read_exactly(sock, 2) == b"no"
    with pytest.raises(ConnectionResetError):
        sock.recv(1)


def test_a_dead_upstream_looks_dead_and_a_moved_one_is_followed(serve, free_port):
    places = [None, ("127.0.0.1", free_port()), ("localhost", serve(echo)[1])]
    with LinkProxy(ANYWHERE, lambda: places.pop(0)) as link:
        for _ in range(2):
            with pytest.raises(ConnectionResetError), dial(link.address) as sock:
                sock.recv(1)
        with dial(link.address) as sock:
            assert ask(sock) == b"ping"
        link.check()


@pytest.mark.parametrize("mode", MODES)
def test_a_fault_that_met_no_traffic_touched_nothing(linked, mode):
    link, connect = linked(echo)
    pooled = connect()
    ask(pooled)
    link.inject(mode)
    fresh = connect()
    assert is_silent(fresh)
    link.heal()
    assert (ask(pooled), ask(fresh), link.affected) == (b"ping", b"ping", 0)


def test_error_answers_http_on_new_and_pooled_connections(linked):
    seen = []
    link, connect = linked(web(seen))
    pooled = connect()
    pooled.sendall(GET)
    assert read_head(pooled) == OK
    link.inject("error")
    for sock in (pooled, connect()):
        sock.sendall(GET)
        head, body = read_all(sock).split(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 503 ")
        assert b"Content-Length: %d\r\n" % len(body) in head
    link.heal()
    sock = connect()
    sock.sendall(GET)
    assert (read_head(sock), len(seen), link.affected) == (OK, 2, 2)


def test_error_needs_no_upstream_and_outlasts_a_long_upload():
    with LinkProxy(ANYWHERE, lambda: None) as link:
        link.inject("error")
        with dial(link.address) as sock:
            sock.sendall(b"POST / HTTP/1.1\r\nContent-Length: 8388608\r\n\r\n" + bytes(8 << 20))
            assert read_all(sock).startswith(b"HTTP/1.1 503 ")


def test_error_waits_for_a_request_line_that_comes_in_pieces(linked, monkeypatch):
    monkeypatch.setattr("ordeal.net.relay._GRACE", 30)
    link, connect = linked(echo)
    link.inject("error")
    sock = connect()
    for piece in (b"HE", b"AD /a HT", b"TP/1.1\r"):
        sock.sendall(piece)
        assert is_silent(sock)
    sock.sendall(b"\n\r\n")
    assert read_all(sock).endswith(b"Connection: close\r\n\r\n")


@pytest.mark.parametrize("data", [b"\x16\x03\x01", b"GET key\r\n", b"PING", b"PRI * HTTP/2.0\r\n"])
def test_error_leaves_other_protocols_alone(linked, data):
    link, connect = linked(echo)
    link.inject("error")
    assert (ask(connect(), data), link.affected) == (data, 0)


def test_error_does_not_mistake_a_body_under_way_for_a_request(linked):
    heard = []
    link, connect = linked(lambda sock: heard.extend(iter(lambda: read_head(sock), b"")))
    sock = connect()
    sock.sendall(b"POST / HTTP/1.1\r\n\r\n")
    until(lambda: heard)
    link.inject("error")
    sock.sendall(GET)
    until(lambda: heard[1:] == [GET])
    assert link.affected == 0


def test_hang_holds_a_request_and_delivers_it_late(linked):
    seen = []
    link, connect = linked(web(seen))
    link.inject("hang")
    patient, gone = connect(), connect()
    patient.sendall(GET)
    gone.sendall(GET)
    gone.close()
    until(lambda: link.affected == 2)
    assert is_silent(patient) and not seen
    link.heal()
    assert read_head(patient) == OK
    until(lambda: len(seen) == 2)
    assert link.affected == 2


def test_hang_holds_a_reply_that_was_on_its_way(linked):
    asked, go = threading.Event(), threading.Event()
    link, connect = linked(lambda sock: (sock.recv(1), asked.set(), go.wait(), sock.sendall(b"!")))
    sock = connect()
    sock.sendall(b"?")
    asked.wait()
    link.inject("hang")
    go.set()
    until(lambda: link.affected)
    assert is_silent(sock)
    link.heal()
    assert read_all(sock) == b"!"


def test_slow_delays_each_reply_once_however_long_it_is(linked):
    def talk(sock):
        while sock.recv(1):
            sock.sendall(bytes(1 << 20))

    link, connect = linked(talk)
    sock = connect()
    link.inject("slow", delay=0.05)
    for _ in range(2):
        began = time.monotonic()
        sock.sendall(b"?")
        assert len(read_exactly(sock, 1 << 20)) == 1 << 20
        assert time.monotonic() - began >= 0.05
    assert link.affected == 2


def test_heal_cuts_a_delay_short(linked):
    link, connect = linked(echo)
    link.inject("slow", delay=1e9)
    sock = connect()
    sock.sendall(b"?")
    until(lambda: link.affected)
    link.heal()
    assert sock.recv(1) == b"?"


def test_reset_takes_idle_connections_too_and_lets_no_request_through(linked):
    seen = []
    link, connect = linked(web(seen))
    busy, idle = connect(), connect()
    for sock in (busy, idle):
        sock.sendall(GET)
        read_head(sock)
    link.inject("reset")
    busy.sendall(GET)
    for sock in (busy, idle):
        with pytest.raises(ConnectionResetError):
            sock.recv(1)
    assert (len(seen), link.affected) == (2, 1)


def test_drop_reply_waits_past_100_continue_and_then_frees_the_upstream(linked):
    heard = []

    def talk(sock):
        read_head(sock)
        sock.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        heard.append(read_exactly(sock, 4))
        sock.sendall(OK)
        heard.append(read_all(sock))

    link, connect = linked(talk)
    link.inject("drop_reply")
    sock = connect()
    sock.sendall(b"PUT / HTTP/1.1\r\nExpect: 100-continue\r\n\r\n")
    assert b" 100 " in read_head(sock)
    sock.sendall(b"body")
    assert (read_all(sock), link.affected) == (b"", 1)
    until(lambda: heard == [b"body", b""])


@pytest.mark.parametrize("mode", MODES)
def test_a_server_that_speaks_first(linked, mode):
    link, connect = linked(greeter)
    link.inject(mode, delay=0.01)
    if mode == "reset":
        with pytest.raises(ConnectionResetError):
            connect().recv(1)
    else:
        sock = connect()
        if mode == "hang":
            until(lambda: link.affected)
            assert is_silent(sock)
            link.heal()
        assert read_exactly(sock, 3) == b"220"
        assert ask(sock) == (b"" if mode == "drop_reply" else b"ping")
    assert link.affected == {"error": 0, "slow": 2}.get(mode, 1)


@pytest.mark.parametrize("seed", range(4))
def test_faults_at_random_moments_never_corrupt_a_stream(linked, seed):
    link, _ = linked(echo)
    chance, done = random.Random(seed), threading.Event()

    def use(seed):
        payload, whole = random.Random(seed).randbytes(200_000), 0
        while not done.is_set() or not whole:
            got = b""
            with suppress(ConnectionError), dial(link.address) as sock:
                for start in range(0, len(payload), 20_000):
                    got += ask(sock, payload[start : start + 20_000])
            assert payload.startswith(got)
            whole += got == payload

    with ThreadPoolExecutor() as pool:
        users = [pool.submit(use, seed * 10 + number) for number in range(3)]
        for _ in range(40):
            link.inject(chance.choice(MODES), delay=0.002)
            time.sleep(chance.random() / 300)
            link.heal()
            time.sleep(chance.random() / 300)
        done.set()
        for user in users:
            user.result()
    until(lambda: not link._board.relays)


def test_on_call_counts_requests_and_may_inject(linked):
    calls = []

    def on_call():
        calls.append(None)
        if len(calls) == 3:
            link.inject("drop_reply")

    link, connect = linked(web([]), on_call=on_call)
    sock = connect()
    for expected in (OK, OK, b""):
        sock.sendall(GET[:9])
        assert is_silent(sock)
        sock.sendall(GET[9:])
        assert read_head(sock) == expected
    assert len(calls) == 3


@pytest.mark.parametrize("why", ["ZeroDivisionError", "the link itself"])
def test_the_proxy_owns_up_to_its_own_failures(why):
    with LinkProxy(ANYWHERE, lambda: link.address if "itself" in why else 1 / 0) as link:
        with pytest.raises(ConnectionResetError), dial(link.address) as sock:
            sock.recv(1)
        link.heal()
        for attempt in (link.check, lambda: link.inject("hang")):
            with pytest.raises(HarnessError, match=why):
                attempt()


def test_close_resets_what_is_held_and_frees_the_port(serve, free_port):
    upstream = serve(echo)
    link = LinkProxy(("127.0.0.1", free_port()), lambda: upstream)
    for _ in range(2):
        with link, dial(link.address) as sock:
            assert ask(sock) == b"ping"
            link.inject("hang")
            sock.sendall(b"?")
            until(lambda: link.affected)
            link.close()
            with pytest.raises(ConnectionResetError):
                sock.recv(1)
    with pytest.raises(HarnessError, match="not running"):
        link.inject("hang")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shuts a listener down")
def test_the_port_is_freed_though_a_child_has_a_copy_of_the_listener(monkeypatch):
    copies, create = [], socket.create_server

    def create_and_copy(*args, **options):
        listener = create(*args, **options)
        copies.append(stack.enter_context(listener.dup()))
        return listener

    monkeypatch.setattr(socket, "create_server", create_and_copy)
    with ExitStack() as stack, LinkProxy(ANYWHERE, lambda: None) as link:
        link.close()
        link.start()
        assert len(copies) == 2


@pytest.mark.parametrize("host", ["", "0.0.0.0", "0", "::", "[::]", "::ffff:0.0.0.0", "*"])
def test_wildcards_are_refused(host):
    with pytest.raises(ConfigError, match="every network"):
        LinkProxy((host, 0), lambda: None)


def test_mistakes_are_named(serve):
    with pytest.raises(HarnessError, match="port is in use"):
        LinkProxy(serve(echo), lambda: None).start()
    with pytest.raises(ConfigError, match="70000 is not a port"):
        LinkProxy(("127.0.0.1", 70000), lambda: None)
    with LinkProxy(ANYWHERE, lambda: None) as link:
        with pytest.raises(ConfigError, match="Did you mean 'hang'"):
            link.inject("hung")
        with pytest.raises(ConfigError, match="delay is nan"):
            link.inject("slow", delay=float("nan"))


def test_importing_loads_nothing_heavy():
    code = "import sys, ordeal.net.link, ordeal.net.http; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"asyncio", "urllib3", "ssl"} & set(loaded)
