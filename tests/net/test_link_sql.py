"""Calls, holds and lost replies between real drivers and real SQL servers."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import aiomysql
import asyncpg
import mysql.connector
import psycopg
import psycopg2
import pymysql
import pytest

from ordeal.net.link import LinkProxy

from . import servers
from .support import PATIENCE, until

READ = "SELECT n FROM likes WHERE post = ?"
WRITE = "UPDATE likes SET n = ? WHERE post = ?"
PG = {"user": "app", "password": "hunter2", "dbname": "postgres", "sslmode": "disable"}
MY = {"user": "app", "database": "shop"}


def at(address):
    return {"host": address[0], "port": address[1]}


def blocking(connect, **cursor_options):
    """Return a function that adds likes by reading and then writing, each in a transaction."""

    def like(address, times=1):
        with closing(connect(address)) as connection:
            for _ in range(times):
                cursor = connection.cursor(**cursor_options)
                cursor.execute(READ.replace("?", "%s"), ["it's"])
                cursor.execute(WRITE.replace("?", "%s"), [cursor.fetchall()[0][0] + 1, "it's"])
                connection.commit()

    return like


async def with_asyncpg(address, times):
    login = {"user": "app", "password": "hunter2", "database": "postgres", "ssl": False}
    async with asyncpg.create_pool(**at(address), **login, min_size=1) as pool:
        for _ in range(times):
            async with pool.acquire() as connection, connection.transaction():
                n = await connection.fetchval(READ.replace("?", "$1"), "it's")
                await connection.execute("UPDATE likes SET n = $1 WHERE post = $2", n + 1, "it's")


async def with_async_psycopg(address, times):
    async with await psycopg.AsyncConnection.connect(**at(address), **PG) as connection:
        for _ in range(times):
            cursor = await connection.execute(READ.replace("?", "%s"), ["it's"])
            (n,) = await cursor.fetchone()
            await connection.execute(WRITE.replace("?", "%s"), [n + 1, "it's"])
            await connection.commit()


async def with_aiomysql(address, times):
    with closing(await aiomysql.connect(**at(address), user="app", db="shop")) as connection:
        for _ in range(times):
            cursor = await connection.cursor()
            await cursor.execute(READ.replace("?", "%s"), ["it's"])
            (n,) = await cursor.fetchone()
            await cursor.execute(WRITE.replace("?", "%s"), [n + 1, "it's"])
            await connection.commit()


def awaiting(like):
    return lambda address, times=1: asyncio.run(like(address, times))


DRIVERS = {
    "psycopg": ("postgresql", blocking(lambda to: psycopg.connect(**at(to), **PG))),
    "psycopg2": ("postgresql", blocking(lambda to: psycopg2.connect(**at(to), **PG))),
    "async psycopg": ("postgresql", awaiting(with_async_psycopg)),
    "asyncpg": ("postgresql", awaiting(with_asyncpg)),
    "pymysql": ("mysql", blocking(lambda to: pymysql.connect(**at(to), **MY))),
    "aiomysql": ("mysql", awaiting(with_aiomysql)),
    "prepared mysql": (
        "mysql",
        blocking(lambda to: mysql.connector.connect(**at(to), **MY, use_pure=True), prepared=True),
    ),
}


@pytest.fixture(scope="module")
def postgresql_server(free_port):
    with (
        servers.postgres(free_port()) as address,
        psycopg.connect(**at(address), **PG, autocommit=True) as admin,
    ):
        admin.execute("CREATE TABLE likes (post text, n int)")
        yield address, admin


@pytest.fixture(scope="module")
def mysql_server(free_port):
    with (
        servers.mariadb(free_port()) as address,
        pymysql.connect(**at(address), **MY, autocommit=True) as admin,
    ):
        admin.query("CREATE TABLE likes (post text, n int)")
        yield address, admin


class Shop:
    """A link before a server whose one post has no likes."""

    def __init__(self, link, admin, like, protocol):
        self.link, self.like, self.protocol = link, like, protocol
        self.cursor = admin.cursor()
        self.cursor.execute("DELETE FROM likes")
        self.cursor.execute("INSERT INTO likes VALUES ('it''s', 0)")

    def likes(self):
        self.cursor.execute("SELECT sum(n) FROM likes")
        return self.cursor.fetchone()[0]


@pytest.fixture
def shop(request):
    protocol, like = DRIVERS[getattr(request, "param", "psycopg")]
    address, admin = request.getfixturevalue(f"{protocol}_server")
    with ThreadPoolExecutor() as pool, LinkProxy(("127.0.0.1", 0), lambda: address) as link:
        shop = Shop(link, admin, like, protocol)
        shop.later = pool.submit
        yield shop
        link.check()


each_driver = pytest.mark.parametrize("shop", DRIVERS, indirect=True)


@each_driver
def test_labels_are_the_same_before_and_after_a_driver_prepares(shop):
    with shop.link.watch() as calls:
        shop.like(shop.link.address, times=8)
    seen = [(call.label.replace("commit", "COMMIT"), call.writes, call.subjects) for call in calls]
    likes = ("likes",)
    assert seen == [(READ, False, likes), (WRITE, True, likes), ("COMMIT", True, likes)] * 8
    assert (shop.link.protocol, shop.link.calls, shop.link.connections) == (shop.protocol, 24, 1)


@each_driver
def test_holding_the_write_forces_a_lost_update(shop):
    hold = shop.link.hold(WRITE)
    first = shop.later(shop.like, shop.link.address)
    assert hold.reached.wait(PATIENCE)
    shop.like(shop.link.address, times=2)
    assert shop.likes() == 2 and not first.done()
    hold.release()
    first.result()
    assert shop.likes() == 1


@each_driver
@pytest.mark.parametrize("reply", [False, True])
def test_a_discarded_commit_is_lost_unless_only_its_reply_was(shop, reply):
    with shop.link.watch() as calls:
        shop.like(shop.link.address)
    hold = shop.link.hold(calls[-1].label, 7, reply=reply)
    caller = shop.later(shop.like, shop.link.address, 7)
    assert hold.reached.wait(PATIENCE)
    assert shop.likes() == 7 + reply
    hold.discard()
    assert caller.exception() and shop.likes() == 7 + reply


@each_driver
def test_drop_reply_passes_the_login_and_drops_the_commit_s_reply(shop):
    shop.link.inject("drop_reply")
    assert shop.later(shop.like, shop.link.address).exception()
    assert (shop.likes(), shop.link.affected) == (1, 1)


@pytest.mark.parametrize("reply", [False, True])
def test_one_call_of_a_pipeline_is_held(shop, reply):
    def insert():
        with psycopg.connect(**at(shop.link.address), **PG) as connection:
            connection.cursor().executemany("INSERT INTO likes VALUES ('', %s)", [[1]] * 5)

    hold = shop.link.hold("INSERT INTO likes VALUES (?, ?)", 4, reply=reply)
    caller = shop.later(insert)
    assert hold.reached.wait(PATIENCE)
    assert not caller.done()
    hold.release()
    caller.result()
    assert shop.likes() == 5


def test_replies_stay_paired_through_errors_copies_notices_and_cursors(shop):
    with psycopg.connect(**at(shop.link.address), **PG, autocommit=True) as connection:
        with suppress(psycopg.Error), connection.pipeline():
            connection.execute("SELECT n / %s FROM likes", [0])
            connection.execute("SELECT n + %s FROM likes", [0])
        with connection.cursor().copy("COPY likes FROM STDIN") as copy:
            copy.write_row(["x", 0])
        connection.execute("DO $$ BEGIN RAISE NOTICE 'a; b'; END $$")
        with connection.transaction(), connection.cursor("rows_123") as cursor:
            cursor.execute("SELECT repeat('x', 999) FROM generate_series(1, 999)").fetchall()
        hold = shop.link.hold(WRITE, reply=True)
        caller = shop.later(connection.execute, WRITE.replace("?", "%s"), [3, "it's"])
        assert hold.reached.wait(PATIENCE)
        assert shop.likes() == 3 and not caller.done()
        hold.release()
        assert caller.result().rowcount == 1


@pytest.mark.parametrize("shop", ["pymysql"], indirect=True)
@pytest.mark.parametrize("rows", [251, 252, 253, 600])
def test_replies_stay_paired_when_packet_numbers_wrap(shop, rows):
    with pymysql.connect(**at(shop.link.address), **MY, autocommit=True) as connection:
        assert connection.query(f"SELECT * FROM seq_1_to_{rows}") == rows
        hold = shop.link.hold(WRITE, reply=True)
        caller = shop.later(connection.query, 'UPDATE likes SET n = 3 WHERE post = "it\'s"')
        assert hold.reached.wait(PATIENCE)
        assert shop.likes() == 3
        hold.release()
        assert caller.result() == 1


@pytest.mark.parametrize("version", ["TLSv1.2", "TLSv1.3"])
def test_tls_hides_the_calls_but_a_lost_reply_still_gets_past_the_login(shop, version):
    def add():
        tls = PG | {"sslmode": "require", "ssl_max_protocol_version": version}
        with psycopg.connect(**at(shop.link.address), **tls, autocommit=True) as connection:
            connection.execute("UPDATE likes SET n = n + 1")

    with shop.link.watch() as calls:
        add()
    assert shop.link.protocol == "tls" and {call.label for call in calls} == {"call"}
    until(lambda: not shop.link._board.relays)
    shop.link.inject("drop_reply")
    with pytest.raises(psycopg.OperationalError):
        add()
    assert shop.likes() == 2
