"""The trace codec and the harness's own cost, beside the peer and at growing sizes.

Each tool records its own trace of real requests to the same server. The script runs itself under
the peer's interpreter, with --as-peer, for that half.
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

REQUESTS = 10_000
FAILURES = 100_000

SERVER = """
import json, socket, sys, uuid
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    connection, _ = server.accept()
    with connection, connection.makefile("rb") as lines:
        words, size = lines.readline().decode().split(), 0
        while (line := lines.readline()).strip():
            if line.lower().startswith(b"content-length"):
                size = int(line.split(b":")[1])
        lines.read(size)
        if words:
            key = uuid.uuid4().hex if words[0] == "POST" else words[1].rpartition("/")[2]
            body = json.dumps({"id": key, "sku": "kettle", "quantity": 2}).encode()
            head = b"HTTP/1.1 200 OK\\r\\nContent-Type: application/json\\r\\nContent-Length: %d"
            connection.sendall(head % len(body) + b"\\r\\nConnection: close\\r\\n\\r\\n" + body)
"""

WORKLOAD = """
[[compose.requests]]
name = "create_cart"
method = "POST"
path = "/carts"
json = {sku = "kettle", quantity = 2}
expect_status = 200
capture = {cart_id = "json.id"}

[[compose.requests]]
name = "read_cart"
path = "/carts/{cart_id}"
expect_status = 200
expect_json = {"json.sku" = "kettle", "json.quantity" = 2}
requires = ["cart_id"]

[[compose.requests]]
name = "list_products"
path = "/products"
expect_status = 200
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def write_config(folder, port, extra=""):
    (folder / "server.py").write_text(SERVER)
    (folder / "compose.yaml").write_text("services: {}\n")
    head = f'[compose]\nbase_url = "http://127.0.0.1:{port}"\nfaults = []\nmax_time = 900\n'
    (folder / "ordeal.toml").write_text(f"{head}steps = {REQUESTS}\n{extra}{WORKLOAD}")
    return folder / "ordeal.toml"


def cpu(work, prepare=lambda: None, repeats=5):
    """The least CPU time, in seconds, of several runs."""
    times = []
    for _ in range(repeats):
        given, began = prepare(), time.process_time()
        kept = work(given)
        times.append(time.process_time() - began)
        del kept
    return min(times)


def measure(explore, trace_class, digest, failure_class, path):
    began = time.process_time()
    trace = explore()
    per_request = (time.process_time() - began) / REQUESTS
    assert trace.failure is None and len(trace.actions) >= REQUESTS
    messages = [f"read_cart must answer with status {n}" for n in range(FAILURES)]

    def sign(_):
        for index, message in enumerate(messages):
            _ = failure_class(
                kind="unexpected_status", message=message, action_index=index, action_name="read"
            ).signature

    return {
        "save": cpu(lambda _: trace.save(path)),
        "load": cpu(lambda _: [action.name for action in trace_class.load(path).actions]),
        "digest": cpu(digest, lambda: trace_class.load(path)),
        "size": path.stat().st_size / len(trace.actions),
        "failure": cpu(sign) / FAILURES,
        "request": per_request,
    }


@contextmanager
def serving(folder, port):
    with subprocess.Popen([sys.executable, folder / "server.py", str(port)]) as server:
        try:
            yield
        finally:
            server.kill()


def peer(folder):
    from ordeal.config import load_config

    from ordeal.compose import ComposeFailure, ComposeRunner, ComposeTrace

    port = free_port()
    config = load_config(write_config(folder, port, "fault_probability = 0.0\n")).compose

    def explore():
        # The server is a local process, so the peer's calls to Compose are switched off.
        trace = ComposeRunner(config, controller=Mock(**{"start.return_value": False})).run()
        trace.save(folder / "explored.json")  # Ours saves as part of a run.
        return trace

    with serving(folder, port):
        return measure(
            explore, ComposeTrace, ComposeTrace.content_hash, ComposeFailure, folder / "peer.json"
        )


def ours(folder):
    from ordeal import ComposeConfig, ComposeRunner, Failure, Trace

    port = free_port()
    process = f'processes.api.command = ["{{python}}", "server.py", "{port}"]\n'
    runner = ComposeRunner(ComposeConfig.load(write_config(folder, port, process)))
    return measure(lambda: runner.run().trace, Trace, Trace.digest, Failure, folder / "ours.json")


def peak_mib(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def print_growth(folder):
    from ordeal import Trace
    from ordeal.report.html import render_page

    base, path = Trace.load(folder / "ours.json"), folder / "long.json"
    print("\n| Actions | Save | Load | Digest | HTML page | Peak memory of a load |")
    print("|---:|---:|---:|---:|---:|---:|")
    for times in (1, 10, 100):
        trace = replace(base, actions=base.actions[:1] + base.actions[1:] * times)
        seconds = [
            cpu(work, lambda trace=trace: trace, repeats=2)
            for work in (
                lambda trace: trace.save(path),
                lambda _: Trace.load(path),
                Trace.digest,
                lambda trace: render_page(trace.document()),
            )
        ]
        cells = " | ".join(f"{value * 1000:,.0f} ms" for value in seconds)
        print(f"| {times * REQUESTS:,} | {cells} | {peak_mib(lambda: Trace.load(path)):,.0f} MiB |")


def print_wide(folder):
    """Plans too long to run on real faults, with every request really sent."""
    from ordeal import ComposeConfig, ComposeRunner

    def explore(requests, services, **settings):
        port = free_port()
        processes = {name: {"command": ["sleep", "3600"]} for name in services}
        processes["api"] = {"command": ["{python}", "server.py", str(port)]}
        config = ComposeConfig(
            root=folder,
            base_url=f"http://127.0.0.1:{port}",
            processes=processes,
            services=services,
            requests=requests,
            faults=["pause"],
            delay_seconds=0,
            outage_seconds=0,
            **settings,
        )
        began = time.perf_counter()
        result = ComposeRunner(config).run()
        result.check()
        assert result.summary()
        seconds, trace = time.perf_counter() - began, result.trace
        each = seconds / trace.requests * 1000
        return f"{trace.faults:,} | {trace.requests:,} | {seconds:.1f} s | {each:.2f} ms"

    print("\n| Exploration | Faults | Requests | Time | A request |\n|---|---:|---:|---:|---:|")
    for count in (20, 200):
        reads = [
            {"path": f"/page/{n}", "expect_json": {"json.sku": "kettle"}} for n in range(count)
        ]
        print(f"| {count} operations, 10 services | {explore(reads, list('abcdefghij'))} |")
    pairs = [
        request
        for n in range(100)
        for request in (
            {"method": "POST", "path": f"/kind{n}", "capture": {f"id{n}": "json.id"}},
            {"path": f"/kind{n}/{{id{n}}}", "expect_json": {"json.sku": "kettle"}},
        )
    ]
    print(f"| 100 writes and 100 reads, with races | {explore(pairs, ['a'])} |")
    create = {"method": "POST", "capture": {"id": "json.id"}}
    recheck = {"path": "/carts/{id}", "recheck": True}
    for count in (100, 1000):
        row = explore([create, recheck], ["a"], steps=2 * count, fault_probability=20 / count)
        print(f"| `recheck` over about {count:,} captures | {row} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", help="the peer's Python")
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if args.as_peer:
            print(json.dumps(peer(folder)))
            return
        command = [args.peer, Path(__file__).resolve(), "--as-peer"]
        theirs, mine = json.loads(subprocess.check_output(command, cwd=folder)), ours(folder)
        print("| Work | Peer | Ordeal | Ratio |\n|---|---:|---:|---:|")
        for key, label, scale, unit in (
            ("save", f"Save a trace of {REQUESTS:,} requests", 1e3, "ms"),
            ("load", "Load it, validated", 1e3, "ms"),
            ("digest", "Its digest, freshly loaded", 1e3, "ms"),
            ("size", "Its size, for each action", 1, "bytes"),
            ("failure", "Build a `Failure` and hash it", 1e6, "µs"),
            ("request", "The harness's CPU for each request", 1e6, "µs"),
        ):
            cells = " | ".join(f"{side[key] * scale:,.2f} {unit}" for side in (theirs, mine))
            print(f"| {label} | {cells} | {theirs[key] / mine[key]:.1f}x |")
        print_growth(folder)
        print_wide(folder)


if __name__ == "__main__":
    main()
