"""A charge that is retried behind a login which the proxy cannot read, from config to verdict."""

import pytest

from ordeal import ComposeConfig, explore

APP = """
import http.server, json, os, socket, socketserver, sys, uuid

class Bank(socketserver.StreamRequestHandler):
    charges = {}

    def handle(self):
        self.rfile.readline()
        self.wfile.write(b"welcome\\n")
        for line in self.rfile:
            verb, order, key = line.split()
            made = self.charges.setdefault(order, set())
            if verb == b"charge":
                made.add(key)
            self.wfile.write(b"%d\\n" % len(made))

def ask(verb, order):
    for attempt in range(2):
        key = order if os.environ["VARIANT"] == "fixed" else uuid.uuid4()
        with socket.create_connection(("127.0.0.1", int(sys.argv[3]))) as bank:
            bank.sendall(b"shop 1 here\\n")
            bank.recv(99)
            bank.sendall(f"{verb} {order} {key}\\n".encode())
            if answer := bank.recv(99):
                return int(answer)

class Shop(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        charges = self.path == "/" or ask("count" if self.command == "GET" else "charge", self.path)
        self.send_response(502 if charges is None else 200)
        self.end_headers()
        self.wfile.write(json.dumps({"charges": charges}).encode())

    do_PUT = do_GET

socketserver.TCPServer.allow_reuse_address = True
handler = {"bank": Bank, "shop": Shop}[sys.argv[1]]
socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[2])), handler).serve_forever()
"""
CONFIG = """
[compose]
base_url = "http://127.0.0.1:8000"
faults = ["link_drop_reply"]
shrink = false
replay_attempts = 1
links = [{ name = "bank", listen = "127.0.0.1:8002", upstream = "127.0.0.1:8001" }]
processes.bank = { command = ["{python}", "app.py", "bank", "{port:8001}"], ready = 8001 }
processes.shop.command = ["{python}", "app.py", "shop", "{port:8000}", "{port:8002}"]

[[compose.requests]]
name = "pay"
method = "PUT"
path = "/{unique}"
capture = { order = "unique" }

[[compose.requests]]
name = "read"
path = "/{order}"
expect_json = { "json.charges" = 1 }
"""


@pytest.mark.slow
@pytest.mark.parametrize(("variant", "status"), [("buggy", "failed"), ("fixed", "passed")])
def test_a_charge_retried_behind_a_login(tmp_path, monkeypatch, variant, status):
    monkeypatch.setenv("VARIANT", variant)
    (tmp_path / "app.py").write_text(APP)
    (tmp_path / "ordeal.toml").write_text(CONFIG)
    result = explore(ComposeConfig.load(tmp_path / "ordeal.toml"))
    assert result.status == status, result.summary()
    assert variant == "fixed" or "json.charges is 2" in result.summary()
