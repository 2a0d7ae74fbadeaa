"""Labels, and the readers on bytes that are cut up or damaged."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ordeal.net.protocols import Habits, Tap
from ordeal.net.protocols.names import pattern_of
from ordeal.net.protocols.sql import Session, label_of

quick = settings(max_examples=150, derandomize=True, database=None, deadline=None)


@pytest.mark.parametrize(
    ("label", "spellings"),
    [
        (
            "SELECT a FROM t1 WHERE b = ? AND c IS NOT NULL LIMIT ?",
            [
                "SELECT a\n  FROM t1 WHERE b = $1 AND c IS NOT NULL LIMIT $2;",
                "SELECT a FROM t1 WHERE b = E'it\\'s' AND c IS NOT NULL LIMIT 1 /* id=7 */",
                "SELECT a FROM t1 WHERE b =  -1.5e3 AND c IS NOT NULL LIMIT 21 -- it's",
                "SELECT a FROM t1 WHERE b=$x$ ' $x$ AND c IS NOT NULL LIMIT NULL",
                "SELECT a FROM t1 WHERE b = '2020'::timestamp with time zone AND c IS NOT NULL LIMIT 1",  # noqa: E501
            ],
        ),
        (
            'DELETE FROM "t 2" WHERE a IN (?) OR b = ANY(?)',
            [
                'DELETE FROM "t 2" WHERE a IN ($1) OR b = ANY($2)',
                "DELETE FROM \"t 2\" WHERE a IN ( -1, 2,-3) OR b = ANY(ARRAY['a','b']::text[])",
            ],
        ),
        (
            "INSERT INTO t (a, b) VALUES (?, lower(?))",
            ["INSERT INTO t (a, b) VALUES (true, lower('\\')), (NULL, lower('b;'))"],
        ),
        ("UPDATE t SET n = n - ?", ["UPDATE t SET n = n - $1", "UPDATE t SET n = n -  -5"]),
        ("FETCH FORWARD ? FROM ?", ['FETCH FORWARD 100 FROM "_django_curs_1404_sync_1"']),
    ],
)
def test_postgres_spellings_of_one_statement(label, spellings):
    assert {label_of(text) for text in spellings} == {label}


@quick
@given(st.text())
def test_no_string_reaches_a_label(value):
    doubled, escaped = value.replace("'", "''"), value.replace("\\", "\\\\").replace("'", "\\'")
    assert label_of(f"SELECT '{doubled}' FROM t") == "SELECT ? FROM t"
    assert label_of(f"SELECT _binary'{escaped}' FROM `t`", mysql=True) == "SELECT ? FROM `t`"


@pytest.mark.parametrize(
    ("text", "writes", "subjects"),
    [
        ('SELECT * FROM public."Order" o JOIN b ON true FOR UPDATE OF o', False, ("order", "b")),
        ("WITH x AS (DELETE FROM a RETURNING *) SELECT 1", True, ("a",)),
        ("INSERT INTO a VALUES (1) ON CONFLICT (id) DO UPDATE SET n = 1", True, ("a",)),
        ("INSERT INTO a VALUES (1) ON DUPLICATE KEY UPDATE n = 1", True, ("a",)),
        ("BEGIN; UPDATE a SET n = 1; COMMIT", True, ("a",)),
        ("SELECT pg_advisory_lock(4)", None, ()),
        ("CALL pay(4)", None, ()),
    ],
)
def test_what_a_statement_touches(text, writes, subjects):
    meaning, decisive = Session(mysql=False).run_text(text.encode())
    assert (meaning.writes, meaning.subjects, decisive) == (writes, subjects, True)


def test_an_orm_s_statement_is_made_short_enough_to_read():
    columns = ", ".join(f'"shop_order"."column_{letter}" AS "{letter}"' for letter in "abcdefg")
    text = f'SELECT {columns} FROM "shop_order" WHERE "shop_order"."id" = 7 FOR UPDATE'
    meaning, _ = Session(mysql=False).run_text(text.encode())
    assert meaning.label == "SELECT ... FROM shop_order WHERE id = ? FOR UPDATE"


@pytest.mark.parametrize("part", ["(", "select a, ", "(1, 2), ", "$a$ $b", "- ", "fetch ", "a."])
def test_a_statement_too_long_to_read_is_named_by_its_start(part):
    meaning, _ = Session(mysql=False).run_text(b"INSERT INTO t " + part.encode() * 20_000)
    assert meaning.subjects == ("t",) and len(meaning.label) <= 2000


def test_a_driver_s_set_up_is_no_call():
    session = Session(mysql=False)
    for text in (
        b"BEGIN",
        b"select pg_catalog.version()",
        b"SELECT t.oid FROM pg_type t JOIN pg_namespace ns ON typnamespace = ns.oid",
        b"SELECT set_config('TimeZone', 'UTC', false)",
        b"SELECT VERSION(), @@sql_mode, CONVERT_TZ('2001', 'UTC', 'UTC') IS NOT NULL",
        b"SELECT 1",
        b"show standard_conforming_strings",
        b'SAVEPOINT "s1404_x1"',
        b";",
        b"ROLLBACK",
    ):
        assert session.run_text(text)[0] is None, text


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("/api/v1/orders/17/line-items", "/api/v1/orders/?/line-items"),
        ("/users/ada%40example.com/avatar.png", "/users/?/avatar.png"),
        ("lock:{abcdefab-cdef-abcd-efab-cdefabcdefab}", "lock:{?}"),
        (":1:session:XkQpZrTwYb", ":?:session:?"),
        ("celery-task-meta-0f8fad5b-d9cb-469f-a165-70867728950e", "celery-task-meta-?"),
        ("_kombu.binding.celery", "_kombu.binding.celery"),
    ],
)
def test_key_patterns(name, pattern):
    assert pattern_of(name) == pattern


def pg(kind, body=b""):
    return kind + (len(body) + 4).to_bytes(4) + body


def my(number, body):
    return len(body).to_bytes(3, "little") + bytes([number]) + body


READY = pg(b"Z", b"I")
# What each side says in turn, starting with the caller, and the labels in it.
TALKS = [
    (
        [
            pg(b"", (80877103).to_bytes(4)),
            b"N",
            pg(b"", b"\0\3\0\0user\0a\0\0"),
            pg(b"R", bytes(4)) + READY,
            pg(b"P", b"s\0TABLE a\0\0\0")
            + (pg(b"B", b"\0s\0") + pg(b"E", bytes(5))) * 2
            + pg(b"S"),
            pg(b"1") + (pg(b"2") + pg(b"C", b"SELECT 0\0")) * 2 + READY,
        ],
        ["TABLE a", "TABLE a"],
    ),
    (
        [
            b"",
            my(0, b"\x0a8\0" + b"\xff" * 30),
            my(1, b"\0\0\0\x08" + bytes(30)),
            my(2, bytes(7)),
            my(0, b"\3\0\1DELETE FROM a"),
            my(1, bytes(7)),
        ],
        ["DELETE FROM a"],
    ),
    (
        [
            b"*2\r\n$3\r\nget\r\n$3\r\na:1\r\nPING\r\n",
            b">1\r\n+x\r\n%1\r\n$1\r\n\n\r\n_\r\n+PONG\r\n",
        ],
        ["GET a:?"],
    ),
    (
        [
            b"PUT /a/1 HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}GET http://x/b HTTP/1.1\r\n\r\n",
            b"HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 204 No\r\n\r\nHTTP/1.1 200 OK\r\n\r\nHTTP/1.1 200",
        ],
        ["PUT /a/?", "GET /b"],
    ),
]


def listen(turns, size):
    tap, asked, answered = Tap(Habits(), lambda _: None), [], []
    for number, turn in enumerate(turns):
        step = len(turn) if number == 1 and not turns[0] else size  # A greeting comes whole.
        for start in range(0, len(turn), step):
            piece = turn[start : start + step]
            if number % 2:
                answered += [(r.meaning, at) for r, at in tap.from_upstream(piece, 1 << 30)]
            else:
                asked += [(each.meaning.label, each.start) for each in tap.from_caller(piece)]
    return asked, answered


@pytest.mark.parametrize(("turns", "labels"), TALKS)
def test_how_bytes_are_cut_up_changes_nothing(turns, labels):
    whole = asked, answered = listen(turns, 1 << 16)
    assert [label for label, _ in asked] == labels
    assert [meaning.label for meaning, _ in answered if meaning] == labels
    assert all(listen(turns, size) == whole for size in range(1, 12))


@quick
@given(st.sampled_from(TALKS), st.randoms(use_true_random=True))
def test_damaged_bytes_never_stop_a_reader(talk, chance):
    for _ in range(20):
        turns = [bytearray(turn) for turn in talk[0]]
        for turn in chance.choices([turn for turn in turns if turn], k=2):
            turn[chance.randrange(len(turn))] = chance.choice(b"\0\xff-9\n" + chance.randbytes(2))
        asked, _ = listen([bytes(turn) for turn in turns], chance.choice([3, 1000]))
        assert [start for _, start in asked] == sorted(start for _, start in asked)
