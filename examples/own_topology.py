"""The smallest topology of your own: one server in a thread. Run this file to explore it."""

import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

from ordeal import ComposeConfig, ComposeRunner, ConfigError, Request
from ordeal.compose import StackFacts, Unit, UnitState


class InThread:
    server = None

    def up(self):
        self.server = HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler)
        threading.Thread(target=self.server.serve_forever, args=(0.01,)).start()

    def down(self):
        if self.server:
            self.server.shutdown()
            self.server.server_close()
            self.server = None

    def reset(self):
        self.down()
        self.up()

    def states(self, *, health=False):
        return {Unit("api"): UnitState("running" if self.server else "exited")}

    def disrupt(self, unit, how):
        self.down()

    def restore(self, unit):
        if not self.server:
            self.up()

    def address(self, host, port):
        return self.server.server_address if self.server else None

    def link(self, name):
        raise ConfigError("This stack has no links.")

    def logs(self, service, lines):
        return []

    def facts(self):
        return StackFacts()


config = ComposeConfig(
    base_url="http://api:80", services=["api"], faults=["stop"], requests=[Request(path="/")]
)
ComposeRunner(config, topology=InThread()).run().check()
