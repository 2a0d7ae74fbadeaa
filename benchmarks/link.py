"""What the link proxy and the HTTP client add to a bare socket. The peer has no link proxy.

The server and each caller are processes of their own, as services are.
"""

import argparse
import multiprocessing
import socket
import statistics
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, suppress

from ordeal.net.http import HttpClient, Response
from ordeal.net.link import LinkProxy

Address = tuple[str, int]

REQUEST = b"GET / HTTP/1.1\r\nHost: bench\r\n\r\n"
ANSWER = b'HTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\n{"ok": true}'
BULK_MIB = 512
ROUNDS = 5


def serve(listener: socket.socket) -> None:
    def talk(sock: socket.socket) -> None:
        with sock, suppress(OSError):
            while data := sock.recv(4096):
                if data != b"bulk":
                    sock.sendall(ANSWER)
                    continue
                block = bytes(1 << 20)
                for _ in range(BULK_MIB):
                    sock.sendall(block)
                return

    while True:
        threading.Thread(target=talk, args=[listener.accept()[0]], daemon=True).start()


def typical(work: Callable[[], object], times: int) -> float:
    """Return the median time of `work`, in microseconds."""
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        taken.append(time.perf_counter() - began)
    return statistics.median(taken) * 1e6


def ask(sock: socket.socket) -> None:
    sock.sendall(REQUEST)
    if sock.recv(4096) != ANSWER:
        raise SystemExit("The answer was damaged.")


def pooled(address: Address, idle: int = 0) -> float:
    with ExitStack() as stack:
        for _ in range(idle + 1):
            ask(sock := stack.enter_context(socket.create_connection(address)))
        return typical(lambda: ask(sock), 3000)


def crowded(address: Address) -> float:
    return pooled(address, idle=400)


def fresh(address: Address) -> float:
    def once() -> None:
        with socket.create_connection(address) as sock:
            ask(sock)

    return typical(once, 500)


def bulk(address: Address) -> float:
    buffer = bytearray(1 << 20)
    with socket.create_connection(address) as sock:
        began = time.perf_counter()
        sock.sendall(b"bulk")
        if sum(iter(lambda: sock.recv_into(buffer), 0)) != BULK_MIB << 20:
            raise SystemExit("Bytes were lost.")
        return BULK_MIB / (time.perf_counter() - began)


def through_client(address: Address) -> float:
    client = HttpClient()

    def once() -> None:
        answer = client.send("GET", "http", *address, "/", headers={}, body=None, timeout=5)
        if not isinstance(answer, Response) or answer.json() != {"ok": True}:
            raise SystemExit(f"The answer was {answer}.")

    return typical(once, 500)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="not used: the comparison is with a direct connection")
    parser.parse_args()
    context = multiprocessing.get_context("spawn")
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        direct = listener.getsockname()
        context.Process(target=serve, args=[listener], daemon=True).start()
        with (
            ProcessPoolExecutor(1, context) as caller,
            LinkProxy(("127.0.0.1", 0), lambda: direct) as link,
        ):

            def compare(*runs: tuple[Callable[[Address], float], Address]) -> list[float]:
                rounds = [
                    [caller.submit(work, to).result() for work, to in runs] for _ in range(ROUNDS)
                ]
                return [statistics.median(column) for column in zip(*rounds, strict=True)]

            print("| Link proxy | Direct | Through the link | Difference |\n|---|---:|---:|---:|")
            for name, work in (
                ("Round trip on an open connection", pooled),
                ("The same, beside 400 idle connections", crowded),
                ("Connect and one round trip", fresh),
            ):
                bare, ours = compare((work, direct), (work, link.address))
                print(f"| {name} | {bare:.0f} µs | {ours:.0f} µs | {ours - bare:+.0f} µs |")
            bare, ours = compare((bulk, direct), (bulk, link.address))
            print(f"| One stream | {bare:,.0f} MiB/s | {ours:,.0f} MiB/s | {ours / bare:.2f}x |")
            began, calls = time.process_time(), 3000
            caller.submit(pooled, link.address).result()
            cost = (time.process_time() - began) / calls * 1e6
            print(f"| The proxy's CPU time for one round trip | | {cost:.0f} µs | |")
            link.check()

            bare, ours = compare((fresh, direct), (through_client, direct))
            print("\n| HTTP client | Bare socket | Ours | Difference |\n|---|---:|---:|---:|")
            print(f"| One GET, parsed | {bare:.0f} µs | {ours:.0f} µs | {ours - bare:+.0f} µs |")


if __name__ == "__main__":
    main()
