"""Redis, in RESP 2 and 3: a call is a command, named with the patterns of its keys."""

from collections.abc import Generator, Iterator

from .dialect import Conversation, Dialect, Meaning, Stream
from .names import pattern_of

_MAX_KEY = 1024
_MAX_ARGUMENTS = 64


def _commands(names: str) -> frozenset[str]:
    return frozenset(names.split())


_SET_UP = _commands(
    "AUTH HELLO SELECT CLIENT PING ECHO INFO COMMAND CONFIG CLUSTER SENTINEL ROLE READONLY "
    "READWRITE ASKING SCRIPT FUNCTION QUIT RESET UNWATCH"
)
_READS = _commands(
    "GET MGET GETRANGE GETBIT STRLEN BITCOUNT BITPOS EXISTS TYPE TTL PTTL EXPIRETIME PEXPIRETIME "
    "DUMP KEYS SCAN DBSIZE RANDOMKEY TIME WATCH WAIT HGET HMGET HGETALL HKEYS HVALS HLEN HEXISTS "
    "HSTRLEN HSCAN HRANDFIELD LRANGE LINDEX LLEN LPOS SMEMBERS SISMEMBER SMISMEMBER SCARD SSCAN "
    "SRANDMEMBER SINTER SUNION SDIFF ZRANGE ZREVRANGE ZRANGEBYSCORE ZREVRANGEBYSCORE ZRANGEBYLEX "
    "ZSCORE ZMSCORE ZRANK ZREVRANK ZCARD ZCOUNT ZSCAN XRANGE XREVRANGE XLEN XREAD XPENDING XINFO "
    "PFCOUNT GEOPOS GEODIST GEOSEARCH JSON.GET SUBSCRIBE PSUBSCRIBE SSUBSCRIBE UNSUBSCRIBE "
    "PUNSUBSCRIBE SUNSUBSCRIBE DISCARD EVAL_RO EVALSHA_RO FCALL_RO"
)
_SCRIPTS = _commands("EVAL EVALSHA FCALL EVAL_RO EVALSHA_RO FCALL_RO")
# Where a command's keys are among its arguments, if the first is not the only one.
_KEYS = {
    command: place
    for names, place in (
        ("DEL UNLINK EXISTS MGET WATCH TOUCH SINTER SUNION SDIFF SUBSCRIBE", slice(None)),
        ("MSET MSETNX", slice(None, None, 2)),
        ("BLPOP BRPOP BZPOPMIN BZPOPMAX", slice(-1)),
        ("RENAME RENAMENX COPY SMOVE LMOVE BLMOVE RPOPLPUSH BRPOPLPUSH", slice(2)),
        ("XGROUP XINFO OBJECT MEMORY BITOP", slice(1, 2)),
        ("SCAN WAIT FLUSHDB FLUSHALL ACL MIGRATE", slice(0)),
    )
    for command in names.split()
}


class Redis(Dialect):
    protocol = "redis"

    def __init__(self, talk: Conversation) -> None:
        super().__init__(talk)
        self._queued: list[Meaning] | None = None  # Between MULTI and EXEC.

    def requests(self) -> Iterator[None]:
        stream = self.talk.caller
        while True:
            start = stream.offset
            line = yield from stream.line()
            words = line.split()
            if line.startswith(b"*"):
                words = []
                for _ in range(int(line[1:])):
                    size = int((yield from stream.line())[1:])
                    if size > _MAX_KEY:
                        word, stream.at = b"", stream.at + size
                    else:
                        word = yield from stream.take(size)
                    stream.at += 2
                    if len(words) < _MAX_ARGUMENTS:
                        words.append(word)
            if words:
                self._command(start, words[0].upper().decode("ascii"), words[1:])

    def replies(self) -> Iterator[None]:
        stream, waiting = self.talk.upstream, self.talk.waiting
        while True:
            while stream.left < 1:
                yield
            pushed = stream.data[stream.at] == ord(">")
            if waiting and (not pushed or waiting[0].kind.endswith("SUBSCRIBE")):
                self.answer(stream.offset)
            yield from _pass_value(stream)

    def _command(self, start: int, name: str, arguments: list[bytes]) -> None:
        meaning = None
        if name == "MULTI":
            self._queued = []
        elif name in ("EXEC", "DISCARD"):
            queued, self._queued = self._queued or [], None
            subjects = tuple(dict.fromkeys(key for each in queued for key in each.subjects))
            writes = name == "EXEC" and any(each.writes is not False for each in queued)
            meaning = Meaning(name, writes, subjects)
        elif name not in _SET_UP:
            keys = (pattern_of(key.decode("latin-1")) or "?" for key in _keys(name, arguments))
            subjects = tuple(dict.fromkeys(keys))
            changes = False if name in _READS else None if name in _SCRIPTS else True
            meaning = Meaning(" ".join((name, *sorted(subjects))), changes, subjects)
            if self._queued is not None:
                self._queued.append(meaning)
        self.ask(start, meaning, decisive=self._queued is None and name != "WATCH", kind=name)


def _keys(name: str, arguments: list[bytes]) -> list[bytes]:
    if name in _SCRIPTS or name in ("BLMPOP", "BZMPOP"):
        count = arguments[1] if len(arguments) > 1 else b""
        return arguments[2 : 2 + int(count)] if count.isdigit() else []
    if name in ("XREAD", "XREADGROUP"):
        upper = [each.upper() for each in arguments]
        streams = arguments[upper.index(b"STREAMS") + 1 :] if b"STREAMS" in upper else []
        return streams[: len(streams) // 2]
    return arguments[_KEYS[name]] if name in _KEYS else arguments[:1]


def _pass_value(stream: Stream) -> Generator[None, None, None]:
    values = 1
    while values:
        line = yield from stream.line()
        kind = line[0]
        values -= 1
        if kind in b"$=!":
            if (size := int(line[1:])) >= 0:
                stream.at += size + 2
        elif kind in b"*~>":
            values += max(int(line[1:]), 0)
        elif kind in b"%|":
            # Attributes come before the value that they describe.
            values += 2 * max(int(line[1:]), 0) + (kind == ord("|"))
        elif kind not in b"+-:_,#(":
            raise ValueError("not a value")
