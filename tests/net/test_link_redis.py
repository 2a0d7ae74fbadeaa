"""Each fault before a real Redis, on a connection that was opened and used before it."""

import shutil
import subprocess
import time
from contextlib import suppress

import pytest

from ordeal.net.link import LinkProxy

from ..conftest import missing
from .support import dial, is_silent, read_exactly, until

INCR = b"*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n"


def command(address, line):
    with dial(address) as sock:
        sock.sendall(line + b"\r\n")
        return sock.recv(100)


@pytest.fixture(scope="module")
def redis(free_port, tmp_path_factory):
    if not shutil.which("redis-server"):
        missing("redis-server")
    address = "127.0.0.1", free_port()
    options = ["--bind", address[0], "--port", str(address[1]), "--save", ""]

    def answers():
        with suppress(OSError):
            return command(address, b"PING") == b"+PONG\r\n"

    folder = tmp_path_factory.mktemp("redis")
    with subprocess.Popen(
        ["redis-server", *options], cwd=folder, stdout=subprocess.DEVNULL
    ) as server:
        try:
            until(answers)
            yield address
        finally:
            server.kill()


@pytest.fixture
def link(redis):
    command(redis, b"FLUSHALL")
    with LinkProxy(("127.0.0.1", 0), lambda: redis) as link:
        yield link
        link.heal()
        assert command(link.address, b"PING") == b"+PONG\r\n"


@pytest.fixture
def pooled(link):
    with dial(link.address) as sock:
        sock.sendall(INCR)
        assert sock.recv(100) == b":1\r\n"
        yield sock


def stored(redis):
    return int(command(redis, b"GET n").split()[1])


def test_error_does_not_land(link, pooled):
    link.inject("error")
    pooled.sendall(INCR)
    assert (pooled.recv(100), link.affected) == (b":2\r\n", 0)


def test_hang(redis, link, pooled):
    link.inject("hang")
    pooled.sendall(INCR)
    until(lambda: link.affected)
    assert is_silent(pooled) and stored(redis) == 1
    link.heal()
    assert pooled.recv(100) == b":2\r\n"


def test_slow_keeps_a_pipeline_in_order(link, pooled):
    link.inject("slow", delay=0.05)
    began = time.monotonic()
    pooled.sendall(INCR * 5000)
    expected = b"".join(b":%d\r\n" % number for number in range(2, 5002))
    assert read_exactly(pooled, len(expected)) == expected
    assert time.monotonic() - began >= 0.05 and link.affected


def test_reset_comes_before_the_write(redis, link, pooled):
    link.inject("reset")
    pooled.sendall(INCR)
    with pytest.raises(ConnectionResetError):
        pooled.recv(100)
    assert (stored(redis), link.affected) == (1, 1)


def test_drop_reply_comes_after_the_write(redis, link, pooled):
    link.inject("drop_reply")
    pooled.sendall(INCR)
    assert (pooled.recv(100), stored(redis), link.affected) == (b"", 2, 1)


def test_a_message_pushed_to_a_subscriber_is_held_too(redis, link, pooled):
    pooled.sendall(b"SUBSCRIBE news\r\n")
    pooled.recv(100)
    link.inject("hang")
    command(redis, b"PUBLISH news extra")
    until(lambda: link.affected)
    assert is_silent(pooled)
    link.heal()
    assert pooled.recv(100).endswith(b"extra\r\n")
