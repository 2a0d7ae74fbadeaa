"""The program of a relay container. Its `join` also serves the end that is on this machine.

It imports nothing of ours, and runs on any Python from 3.6. Its argument is JSON: `links`, each
[port, pick-up port, way-in port, host, upstream port], and `others`, each [port, host].

A caller that dials `port` is paired with a connection that we made to the pick-up port beforehand,
and one byte tells us so. We pass it through the proxy and back by the way-in port. Every connection
between this machine and the relay is thus made to a published port, which works on any engine.
"""

import json
import socket
import struct
import sys
import threading


def join(one: socket.socket, other: socket.socket) -> None:
    """Pass bytes both ways until both have ended. A reset of one side resets the other."""

    def pump(source: socket.socket, sink: socket.socket) -> None:
        try:
            for data in iter(lambda: source.recv(65536), b""):
                sink.sendall(data)
            if not broken:
                sink.shutdown(socket.SHUT_WR)
        except OSError:
            broken.append(True)
            for each in (source, sink):
                abort(each)

    broken = []  # type: list[bool]
    with one, other:
        for each in (one, other):
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        back = threading.Thread(target=pump, args=(other, one), daemon=True)
        back.start()
        pump(one, other)
        back.join()


def abort(connection: socket.socket) -> None:
    """Wake its reader, and make closing it a reset."""
    try:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        connection.shutdown(socket.SHUT_RD)
    except OSError:
        return


def pass_on(caller: socket.socket, host: str, port: int) -> None:
    try:
        upstream = socket.create_connection((host, port))
    except OSError:
        abort(caller)
        caller.close()
    else:
        join(caller, upstream)


def _listen(port: int) -> socket.socket:
    listener = socket.socket()
    listener.bind(("", port))
    listener.listen(1024)
    return listener


def _forward(listener: socket.socket, host: str, port: int) -> None:
    while True:
        caller = listener.accept()[0]
        threading.Thread(target=pass_on, args=(caller, host, port), daemon=True).start()


def _hand_over(listener: socket.socket, pick_up: socket.socket) -> None:
    while True:
        pair = listener.accept()[0], pick_up.accept()[0]
        try:
            pair[1].sendall(b"!")
        except OSError:
            pair[0].close()
        else:
            threading.Thread(target=join, args=pair, daemon=True).start()


def main() -> None:
    plan = json.loads(sys.argv[1])
    for port, pick_up, way_in, host, upstream in plan["links"]:
        threading.Thread(target=_hand_over, args=(_listen(port), _listen(pick_up))).start()
        threading.Thread(target=_forward, args=(_listen(way_in), host, upstream)).start()
    for port, host in plan["others"]:
        threading.Thread(target=_forward, args=(_listen(port), host, port)).start()
    sys.stdout.write("listening\n")
    sys.stdout.flush()
    threading.Event().wait()  # No thread can be started once the first has ended.


if __name__ == "__main__":
    main()
