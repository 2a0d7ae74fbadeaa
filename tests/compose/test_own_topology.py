"""A harness brings its own topology: here, a server in a thread."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ordeal import ComposeConfig, ComposeRunner, ConfigError, HarnessError, Replayer, Trace
from ordeal.compose import StackFacts, Unit, UnitState


class Threaded:
    """A counter that starts again from nothing when it is killed."""

    def __init__(self, *, obeys=True, breaks=False):
        self.server, self.obeys, self.breaks = None, obeys, breaks

    def up(self):
        memory = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps({"count": len(memory)}).encode())

            def do_POST(self):
                memory.append(1)
                self.do_GET()

            def log_message(self, *_):
                pass

        self.server = HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.server.serve_forever, args=[0.01]).start()

    def down(self):
        if self.server:
            self.server.shutdown()
            self.server.server_close()
            self.server = None

    def reset(self):
        self.down()
        self.up()

    def states(self, *, health=False):
        return {Unit("counter"): UnitState("running" if self.server else "exited")}

    def disrupt(self, unit, how):
        if self.breaks:
            raise HarnessError("The engine went away.")
        if self.obeys:
            self.down()

    def restore(self, unit):
        if not self.server:
            self.up()

    def address(self, host, port):
        return self.server and self.server.server_address

    def logs(self, service, lines):
        return []

    def facts(self):
        return StackFacts()


@pytest.fixture
def config(tmp_path):
    return ComposeConfig(
        root=tmp_path,
        base_url="http://counter",
        services=["counter"],
        faults=["kill"],
        heal_seconds=0,
        steps=4,
        requests=[
            {"name": "add", "method": "POST", "capture": {"n": "json.count"}},
            {"name": "read", "expect_json": {"json.count": "{n}"}},
        ],
    )


def test_it_is_explored_and_replayed(config):
    topology = Threaded()
    result = ComposeRunner(config, topology=topology).run()
    assert (result.trace.requests, result.replay.reproduced, topology.server) == (2, 3, None)
    assert Replayer(result.trace_path, topology=topology).replay(2).reproduced == 2
    with pytest.raises(ConfigError, match="topology="):
        Replayer(result.trace_path)
    with pytest.raises(TypeError):
        bool(result)

    unsound = Replayer(result.trace, topology=Threaded(obeys=False)).replay(1)
    assert (unsound.status, unsound.attempts[0].outcome) == ("error", "unsound")


def test_a_fault_that_is_not_seen_to_land_does_not_count(config):
    result = ComposeRunner(config, topology=Threaded(obeys=False)).run()
    assert result.status == "error"
    assert {cell.status for cell in result.coverage if cell.fault == "kill"} == {"NOT EXERCISED"}


def test_its_failure_is_neither_a_finding_nor_a_pass(config):
    topology = Threaded(breaks=True)
    with pytest.raises(HarnessError, match="went away") as error:
        ComposeRunner(config, topology=topology).run()
    assert Trace.load(error.value.trace).ending == "error"
    assert topology.server is None
