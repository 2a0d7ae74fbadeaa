"""Faults, calls and holds before a real Redis."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from redis import Redis, RedisError
from redis import asyncio as async_redis

from ordeal.net.link import LinkProxy

from . import servers
from .servers import command
from .support import PATIENCE, dial, is_silent, read_exactly, until

INCR = b"*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n"


@pytest.fixture(scope="module")
def redis(free_port):
    with servers.redis(free_port()) as address:
        yield address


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


def blocking(address, protocol):
    with Redis(*address, protocol=protocol, health_check_interval=1, retry=None) as client:
        client.hgetall("cart:17")
        client.pipeline().incr("n").set("page:a1b2", bytes(200_000)).execute()
        client.eval("return 1", 1, "lock:17", "token")


def awaiting(address, protocol):
    async def run():
        host, port = address
        async with async_redis.Redis(host=host, port=port, protocol=protocol) as client:
            await client.hgetall("cart:18")
            await client.pipeline().incr("n").set("page:c3d4", "x").execute()
            await client.eval("return 1", 1, "lock:18", "token")

    asyncio.run(run())


@pytest.mark.parametrize("protocol", [2, 3])
@pytest.mark.parametrize("use", [blocking, awaiting])
def test_a_driver_s_calls_are_named_and_held(redis, link, use, protocol):
    holds = link.hold("EXEC"), link.hold("EXEC", reply=True)
    with link.watch() as calls, ThreadPoolExecutor() as pool:
        caller = pool.submit(use, link.address, protocol)
        for hold, value in zip(holds, (b":0\r\n", b":1\r\n"), strict=True):
            assert hold.reached.wait(PATIENCE)
            assert command(redis, b"EXISTS n") == value and not caller.done()
            hold.release()
        caller.result()
    assert link.protocol == "redis"
    assert [(call.label, call.writes, call.subjects) for call in calls] == [
        ("HGETALL cart:?", False, ("cart:?",)),
        ("INCRBY n", True, ("n",)),
        ("SET page:?", True, ("page:?",)),
        ("EXEC", True, ("n", "page:?")),
        ("EVAL lock:?", None, ("lock:?",)),
    ]


def test_drop_reply_passes_a_new_connection_s_set_up(redis, link):
    link.inject("drop_reply")
    client = Redis(*link.address, protocol=3, health_check_interval=1, retry=None)
    with client, pytest.raises(RedisError):
        client.incr("n")
    assert stored(redis) == link.affected >= 1
