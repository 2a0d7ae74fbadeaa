import gzip
import logging
import random
import socket
import ssl
import subprocess
import sys
import time
import traceback
import tracemalloc
import zlib

import pytest
import trustme

from ordeal.core.errors import ConfigError, HarnessError
from ordeal.net.http import MAX_BODY, HttpClient, NoResponse, Response

from .support import PATIENCE, read_all, read_exactly, read_head, reset

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
GZIPPED = OK + b"Content-Encoding: gzip\r\n\r\n"
HELLO = OK + b"Content-Length: 5\r\n\r\nhello"


def send(address, method="GET", target="/", *, scheme="http", ca_file=None, **options):
    options = {"headers": {}, "body": None, "timeout": PATIENCE} | options
    return HttpClient(ca_file=ca_file).send(method, scheme, *address, target, **options)


def saying(data, *, then=lambda sock: None, seen=None):
    def talk(sock):
        head = read_head(sock)
        if seen is not None:
            seen.append(head)
        sock.sendall(data)
        then(sock)

    return talk


def for_ever(data, pause=0):
    def talk(sock):
        while True:
            sock.sendall(data)
            time.sleep(pause)

    return talk


@pytest.mark.parametrize(
    ("answer", "then"),
    [
        pytest.param(HELLO, read_all, id="length, kept open"),
        pytest.param(
            CHUNKED + b"2;x\r\nhe\r\n3\r\nllo\r\n0\r\nA: b\r\n\r\n", read_all, id="chunked"
        ),
        pytest.param(b"HTTP/1.0 200\n\nhello", bool, id="ended by close, bare newlines"),
        pytest.param(GZIPPED + gzip.compress(b"hello"), bool, id="gzip"),
        pytest.param(
            OK + b"Content-Encoding: deflate\r\n\r\n" + zlib.compress(b"hello"), bool, id="deflate"
        ),
        pytest.param(
            b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: x\r\n\r\n" + HELLO,
            read_all,
            id="interim",
        ),
    ],
)
def test_each_way_of_framing_a_body(serve, answer, then):
    response = send(serve(saying(answer, then=then)))
    assert (response.status, response.body, response.truncated) == (200, b"hello", False)


@pytest.mark.parametrize(("method", "status"), [("HEAD", 200), ("GET", 204), ("GET", 304)])
@pytest.mark.parametrize("framing", [b"Content-Length: 5", b"Transfer-Encoding: chunked"])
def test_answers_that_have_no_body(serve, method, status, framing):
    address = serve(saying(b"HTTP/1.1 %d X\r\n%b\r\n\r\n" % (status, framing), then=read_all))
    response = send(address, method)
    assert (response.status, response.body) == (status, b"")


def test_headers_ignore_case_and_keep_cookies_apart(serve):
    cookies = b"Set-Cookie: a=1; Expires=Mon, 1 Jan\r\nset-cookie: b=2\r\nETag: x\r\n\r\n"
    headers = send(serve(saying(OK + cookies))).headers
    assert headers["etag"] == headers.get("ETAG") == "x" and "Other" not in headers
    assert headers.get_all("SET-COOKIE") == ("a=1; Expires=Mon, 1 Jan", "b=2")


def test_the_request_goes_out_as_given(serve):
    def mirror(sock):
        sock.sendall(OK + b"\r\n" + read_head(sock) + read_exactly(sock, 2))

    target = "//a/../b%2f%zz/{x}?q=a|b&&"
    headers = {"X-Name": "Zoë ✓", "user-agent": "mine", "Host": "shop"}
    sent = send(serve(mirror), "PATCH", target, headers=headers, body=b"{}").text.split("\r\n")
    assert (sent[0], sent[-1]) == (f"PATCH {target} HTTP/1.1", "{}")
    assert {"X-Name: Zoë ✓", "user-agent: mine", "Host: shop", "Content-Length: 2"} < set(sent)
    names = [line.partition(":")[0].lower() for line in sent[1:-2]]
    assert len(names) == len(set(names))


def test_ipv6(serve):
    seen = []
    try:
        _, port = serve(saying(HELLO, seen=seen), "::1")
    except OSError:
        pytest.skip("needs IPv6")
    assert send(("[::1]", port)).status == send(("::1", port)).status == 200
    assert all(b"Host: [::1]:%d\r\n" % port in head for head in seen)


@pytest.mark.parametrize("status", [302, 307, 503, None])
def test_one_request_goes_to_one_place(serve, monkeypatch, status):
    seen, strays = [], []
    elsewhere = "http://{}:{}/".format(*serve(saying(HELLO, seen=strays)))
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, elsewhere)
    answer = f"HTTP/1.1 {status} X\r\nLocation: {elsewhere}\r\nRetry-After: 0\r\n\r\n"
    result = send(serve(saying(answer.encode() if status else b"", seen=seen)))
    assert (getattr(result, "status", None), len(seen), strays) == (status, 1, [])


def test_refused(free_port):
    assert send(("localhost", free_port())) == NoResponse("refused", "connection refused")


@pytest.mark.parametrize(
    "talk",
    [
        pytest.param(read_all, id="silent"),
        pytest.param(saying(OK + b"X: ", then=for_ever(b"x", 0.01)), id="headers drip"),
        pytest.param(saying(OK + b"\r\n", then=for_ever(b"x", 0.01)), id="body drips"),
        pytest.param(saying(CHUNKED, then=for_ever(b"1\r\nx\r\n", 0.01)), id="chunks drip"),
        pytest.param(saying(CHUNKED + b"0\r\n", then=for_ever(b"A: b\r\n", 0.01)), id="trailers"),
        pytest.param(saying(b"", then=for_ever(b"HTTP/1.1 100 Go\r\n\r\n", 0.01)), id="interim"),
    ],
)
def test_the_deadline_ends_an_answer_that_never_does(serve, talk):
    assert send(serve(talk), timeout=0.1).reason == "timeout"


def test_the_deadline_covers_an_upload_that_is_never_read():
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        result = send(deaf.getsockname(), "PUT", body=bytes(32 << 20), timeout=0.1)
    assert result.reason == "timeout"


def test_an_early_refusal_of_an_upload_is_an_answer(serve):
    address = serve(saying(b"HTTP/1.1 413 Big\r\nContent-Length: 0\r\n\r\n"))
    assert send(address, "PUT", body=bytes(32 << 20)).status == 413


@pytest.mark.parametrize(
    "whole", [HELLO, CHUNKED + b"5\r\nhello\r\n0\r\n"], ids=["length", "chunked"]
)
@pytest.mark.parametrize("end", [bool, reset], ids=["closed", "reset"])
def test_an_answer_cut_at_any_byte_is_no_answer(serve, whole, end):
    for size in range(len(whole.rstrip(b"0\r\n"))):
        assert send(serve(saying(whole[:size], then=end))).reason == "closed", whole[:size]


@pytest.mark.parametrize(
    "answer",
    [
        pytest.param(b"-ERR hunter2", id="another protocol"),
        pytest.param(b"HTTP/1.1 hunter2\r\n\r\n", id="status"),
        pytest.param(OK + b"X: " + b"x" * 300_000, id="long head"),
        pytest.param(OK + b"X: y\r\n" * 500 + b"\r\n", id="many headers"),
        pytest.param(OK + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nxy", id="two lengths"),
        pytest.param(CHUNKED + b"hunter2\r\n", id="chunk size"),
        pytest.param(CHUNKED + b"-1\r\n", id="negative chunk"),
        pytest.param(GZIPPED + b"hunter2" * 10_000, id="not gzip"),
    ],
)
def test_malformed(serve, answer):
    result = send(serve(saying(answer, then=read_all)))
    assert result.reason == "malformed" and "hunter2" not in result.detail


def test_damaged_answers_give_a_result_and_never_an_exception(serve):
    chance = random.Random(1)
    packed = gzip.compress(b"hello", mtime=0)
    answers = [HELLO, CHUNKED + b"5\r\nhello\r\n0\r\n\r\n", GZIPPED + packed]
    address = serve(lambda sock: saying(answer)(sock))
    kinds = set()
    for _ in range(300):
        answer = bytearray(chance.choice(answers))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(answer))
            answer[at : at + chance.randint(0, 2)] = chance.choice(
                [b"", b"\n", b"-", b" ", b"\xff", b"\0", b"9" * 30]
            )
        kinds.add(getattr(send(address), "reason", "answer"))
    assert kinds == {"answer", "closed", "malformed"}


def bomb():
    return gzip.compress(gzip.compress(bytes(1 << 20)) * 1024)


@pytest.mark.parametrize(
    "talk",
    [
        pytest.param(
            saying(OK + b"Content-Length: %d\r\n\r\n" % 2**30, then=for_ever(bytes(1 << 20))),
            id="1 GiB",
        ),
        pytest.param(
            saying(CHUNKED + b"40000000\r\n", then=for_ever(bytes(1 << 20))), id="a 1 GiB chunk"
        ),
        pytest.param(
            saying(OK + b"Content-Encoding: gzip, gzip\r\n\r\n" + bomb()), id="1 GiB gzipped twice"
        ),
    ],
)
def test_a_huge_body_is_cut_at_the_cap(serve, talk):
    address = serve(talk)
    tracemalloc.start()
    try:
        response = send(address)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (len(response.body), response.truncated) == (MAX_BODY, True)
    assert peak < 3 * MAX_BODY


def test_a_body_of_exactly_the_cap_is_whole(serve):
    response = send(serve(saying(OK + b"\r\n" + bytes(MAX_BODY))))
    assert (len(response.body), response.truncated) == (MAX_BODY, False)


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    """The PEM file of a private authority, and a server's context for the name shop.test."""
    issuer, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    issuer.issue_cert("shop.test").configure_cert(context)
    path = tmp_path_factory.mktemp("tls") / "ça va.pem"
    path.write_bytes(b"\xef\xbb\xbf" + issuer.cert_pem.bytes().replace(b"\n", b"\r\n"))
    return str(path), context


@pytest.fixture
def send_secure(serve, authority):
    ca_file, context = authority

    def run(talk, *, wrapped=True, **options):
        def secure(sock):
            with context.wrap_socket(sock, server_side=True) as tls:
                talk(tls)

        options = {"ca_file": ca_file, "server_name": "shop.test"} | options
        return send(serve(secure if wrapped else talk), scheme="https", **options)

    return run


def test_https_with_a_private_authority(send_secure):
    seen = []
    assert send_secure(saying(HELLO, seen=seen)).body == b"hello"
    assert b"Host: shop.test:" in seen[0]


@pytest.mark.parametrize("options", [{"ca_file": None}, {"server_name": "other.test"}])
def test_an_untrusted_certificate_is_our_problem(send_secure, options):
    with pytest.raises(HarnessError, match=r"not trusted.*ca_file"):
        send_secure(saying(HELLO), **options)


def test_https_misbehaves_in_the_same_ways(send_secure):
    drip = saying(OK + b"\r\n", then=for_ever(b"x", 0.01))
    assert send_secure(drip, timeout=0.1).reason == "timeout"
    assert send_secure(read_all, wrapped=False, timeout=0.1).reason == "timeout"
    assert send_secure(saying(HELLO[:-1])).reason == "closed"
    assert send_secure(bool, wrapped=False).reason == "closed"
    assert send_secure(reset, wrapped=False).reason == "closed"
    plain = send_secure(lambda sock: (sock.sendall(HELLO), read_all(sock)), wrapped=False)
    assert plain.reason == "malformed"


def test_a_bad_ca_file_is_named(tmp_path):
    path = tmp_path / "ca.pem"
    with pytest.raises(ConfigError, match=r"ca\.pem: cannot be read"):
        HttpClient(ca_file=str(path))
    path.write_text("not a certificate")
    with pytest.raises(ConfigError, match=r"ca\.pem: holds no certificate"):
        HttpClient(ca_file=str(path))


@pytest.mark.parametrize(
    "mistake",
    [
        {"headers": {"X-Key": "hunter2\r\nX-Admin: yes"}},
        {"headers": {"X-Key": "hunter2\r\n folded"}},
        {"headers": {"X-Key": "hunter2\ud800"}},
        {"headers": {"Authorization: hunter2": ""}},
        {"headers": {"Content-Length": "7"}},
        {"target": "/?key=hunter2 HTTP/1.1\r\n"},
        {"target": "/é?key=hunter2"},
        {"target": "http://elsewhere/?key=hunter2"},
        {"method": "GET /"},
        {"scheme": "ftp"},
        {"timeout": 0},
    ],
)
def test_a_request_that_cannot_be_sent_is_refused_without_its_values(free_port, mistake):
    with pytest.raises(ConfigError) as caught:
        send(("127.0.0.1", free_port()), **mistake)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_the_query_stays_out_of_logs(serve, caplog):
    caplog.set_level(logging.DEBUG)
    answer = send(serve(saying(OK + b"not a header\r\n\r\n")), target="/?key=hunter2")
    assert isinstance(answer, Response) and "hunter2" not in caplog.text


def test_an_unknown_host_is_our_problem(monkeypatch):
    lookup = socket.getaddrinfo
    # The real resolver, told not to ask any server.
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda *args, **_: lookup(*args, flags=socket.AI_NUMERICHOST)
    )
    with pytest.raises(HarnessError, match=r"'shop\.invalid' cannot be resolved"):
        send(("shop.invalid", 80))


def test_running_out_of_descriptors_is_our_problem(serve):
    code = f"""
import resource
from ordeal.net.http import HttpClient
client, address = HttpClient(), {serve(saying(HELLO))}
for _ in range(2):
    try:
        print(client.send("GET", "http", *address, "/", headers={{}}, body=None, timeout=30))
    except Exception as error:
        print(repr(error))
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
"""
    first, second = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert first.startswith("Response(status=200")
    assert second.startswith("HarnessError") and "Too many open files" in second


def test_each_set_cookie_can_be_read(serve):
    cookies = b"Set-Cookie: a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT\r\nSet-Cookie: b=2\r\n\r\n"
    lines = send(serve(saying(OK + cookies))).header_lines
    assert [(name, value[:3]) for name, value in lines] == [
        ("Set-Cookie", "a=1"),
        ("Set-Cookie", "b=2"),
    ]
