"""Asking a database or a broker, in its own protocol, whether it takes clients yet.

Many listen long before they serve. None of these needs a password or changes anything: a refused
login shows that the server is ready as well as an accepted one does.
"""

import socket
import struct
from collections.abc import Callable
from typing import NamedTuple

from .addresses import Address

_TIMEOUT = 2.0
# A server may log the refused login, so the name says whose it was.
PROBE_USER = b"ordeal_readiness_probe"


def _postgres(peer: socket.socket) -> bool:
    body = struct.pack("!I", 3 << 16) + b"user\0%s\0\0" % PROBE_USER
    peer.sendall(struct.pack("!I", len(body) + 4) + body)
    reply = peer.recv(4096)
    return bool(reply) and b"C57P03\0" not in reply  # Starting, recovering or shutting down.


def _mysql(peer: socket.socket) -> bool:
    greeting = peer.recv(4096)
    if greeting[4:5] == b"\x0a":
        # A host that hangs up on 100 greetings is blocked. One that fails to log in is not.
        login = struct.pack("<IIB23x", 0x88201, 1 << 24, 33)
        login += PROBE_USER + b"\0\0mysql_native_password\0"
        peer.sendall(struct.pack("<I", len(login) | 1 << 24) + login)
        if peer.recv(4096)[4:5] == b"\xfe":
            peer.sendall(struct.pack("<I", 3 << 24))
            peer.recv(4096)
    return bool(greeting) and greeting[4:7] != b"\xff\x1d\x04"  # Error 1053: it is shutting down.


def _redis(peer: socket.socket) -> bool:
    peer.sendall(b"*1\r\n$4\r\nPING\r\n")
    reply = peer.recv(4096)
    return bool(reply) and not reply.startswith((b"-LOADING", b"-MASTERDOWN", b"-BUSY"))


def _mongo(peer: socket.socket) -> bool:
    fields = b"\x10isMaster\0\1\0\0\0\x02$db\0\6\0\0\0admin\0\0"
    body = bytes(5) + struct.pack("<i", len(fields) + 4) + fields
    peer.sendall(struct.pack("<iiii", len(body) + 16, 1, 0, 2013) + body)
    reply = peer.recv(65536)
    roles = (b"\x08ismaster\0\1", b"\x08secondary\0\1", b"\x08arbiterOnly\0\1", b"isreplicaset")
    return any(role in reply for role in roles)


def _answers(question: bytes) -> Callable[[socket.socket], bool]:
    def ask(peer: socket.socket) -> bool:
        peer.sendall(question)
        return bool(peer.recv(4096))

    return ask


class Server(NamedTuple):
    """A kind of server.

    Attributes:
        programs: What its processes are called, those that set it up included.
        durable: Whether all that it holds is in its files after a clean stop.
    """

    port: int
    programs: tuple[str, ...]
    handshake: Callable[[socket.socket], bool]
    durable: bool = False

    def accepts(self, address: Address) -> bool:
        try:
            with socket.create_connection(address, _TIMEOUT) as peer:
                return self.handshake(peer)
        except OSError:
            return False


_MYSQL = ("mysqld", "mariadbd", "mysql_install_db", "mariadb-install-db")

SERVERS = (
    Server(5432, ("postgres", "postmaster", "initdb"), _postgres, durable=True),
    Server(3306, _MYSQL, _mysql, durable=True),
    Server(27017, ("mongod", "mongos"), _mongo, durable=True),
    Server(6379, ("redis-server", "valkey-server", "keydb-server"), _redis),
    Server(5672, ("rabbitmq-server",), _answers(b"AMQP\0\0\x09\x01")),
    Server(11211, ("memcached",), _answers(b"version\r\n")),
    Server(4222, ("nats-server",), _answers(b"")),
)
