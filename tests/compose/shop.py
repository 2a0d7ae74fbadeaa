"""An API in front of a store, with flaws that FLAW switches on. The tests run it as a service."""

import base64
import contextlib
import gzip
import json
import os
import signal
import sys
import threading
import time
import uuid
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from urllib.parse import quote, unquote

ROLE, FLAW = sys.argv[1], os.environ.get("FLAW", "")
DATA = Path(os.environ.get("DATA", "/tmp"))
FILE, MARK = DATA / "items.json", DATA / f"{ROLE}.ran"
RESTARTED, STARTED = MARK.exists(), time.monotonic()
one_at_a_time = threading.Lock()
items, jobs, state = {}, [], {"wedged": False}


def store(method, path, body):
    if not state["wedged"]:
        connection = HTTPConnection(os.environ["STORE"], timeout=0.5)
        try:
            connection.request(method, path, body or None)
            response = connection.getresponse()
            return response.status, json.load(response)
        except (OSError, HTTPException) as error:
            state["wedged"] = FLAW == "wedge" and isinstance(error, TimeoutError)
    return 503, {"error": "no store"}


def keep(method, path, body):
    key = unquote(path[len("/items/") :])
    if path == "/health":
        return 200, {}
    if method == "POST":
        key = os.environ.get("ID") or uuid.uuid4().hex
        items[key] = {"id": key, **json.loads(body)}
    if key not in items:
        return 404, {"error": "no such item"}
    item = items.pop(key) if method == "DELETE" else items[key]
    if method != "GET" and FLAW != "forget":
        saved = {key: item} if FLAW == "newest" else items
        FILE.with_suffix(".new").write_text(json.dumps(saved))
        FILE.with_suffix(".new").replace(FILE)
    return 201 if method == "POST" else 200, item


def front(handler, method, path, body):
    if path == "/health":
        connection = HTTPConnection(os.environ["STORE"], timeout=0.5)
        try:
            connection.request("GET", path)
            return connection.getresponse().status, {}
        except (OSError, HTTPException):
            return 503, {}
    if path.startswith("/items"):
        warming = FLAW == "warm_up" and RESTARTED and time.monotonic() - STARTED < 2
        status, answer = (503, {}) if warming else store(method, path, body)
        if FLAW == "false_yes" and (method, status) == ("POST", 503):
            return 201, {"id": "never-stored"}
        return status, answer
    if path == "/static":
        return 200, {"open": True, "count": 1, "tags": ["a", "b"]}
    if path == "/jobs":
        jobs.append(time.monotonic())
        return 202, {"id": len(jobs)}
    if path.startswith("/jobs/"):
        age = time.monotonic() - jobs[int(path[len("/jobs/") :]) - 1]
        done = age > 0.8 and FLAW != "stuck"
        return (404, {}) if age < 0.4 else (200, {"state": "done" if done else "queued"})
    if path == "/sometimes":  # Broken after every other restart, counted outside the stack.
        return (500, {}) if state.get("unlucky") else (200, {})
    if path == "/login":
        handler.cookie = f"sid={os.environ['COOKIE']}; Path=/"
        return 200, {"access_token": os.environ["ISSUED"], "user": "ada"}
    if path.startswith("/echo"):
        seen = [unquote(path), *handler.headers.values(), *json.loads(body or "{}").values()]
        seen += [os.environ.get("ISSUED", ""), os.environ.get("COOKIE", "")]
        forms = [
            [text, quote(text, safe=""), base64.b64encode(b"x" + text.encode()).decode()]
            for text in map(str, seen)
        ]
        print(*forms[-7:], sep="\n", flush=True)
        return 200, {"path": path, "headers": dict(handler.headers), "forms": forms}
    if path.startswith("/status/"):
        return int(path[-3:]), {}
    if path == "/crash":
        os._exit(7)
    return 404, {"error": "no such route"}


RAW = {
    "/gzip": (b"Content-Encoding: gzip\r\n", gzip.compress(b'{"ok": true}')),
    "/latin": (b"", b'{"ok": "\xe9"}'),
    "/nan": (b"", b'{"ok": NaN}'),
    "/deep": (b"", b"[" * 100_000 + b"]" * 100_000),
    "/surrogate": (b"", b'{"ok": "\\ud800"}'),
    "/half": (b"Content-Length: 100\r\n", b'{"ok": '),
}


class Handler(BaseHTTPRequestHandler):
    cookie = None

    def handle_one(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path in (*RAW, "/drip", "/huge"):
            headers, payload = RAW.get(self.path, (b"", b""))
            with contextlib.suppress(OSError):
                self.wfile.write(b"HTTP/1.0 200 OK\r\n" + headers + b"\r\n" + payload)
                for _ in range(0 if payload else 1024):
                    self.wfile.write(b" " * (1 << 20 if self.path == "/huge" else 1))
                    time.sleep(0.05 * (self.path == "/drip"))
            return
        if ROLE == "store":
            with one_at_a_time:
                status, answer = keep(self.command, self.path, body)
        else:
            status, answer = front(self, self.command, self.path, body)
        payload = json.dumps(answer).encode()
        with contextlib.suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(payload)))
            if self.cookie:
                self.send_header("Set-Cookie", self.cookie)
            self.end_headers()
            self.wfile.write(payload)

    do_GET = do_POST = do_DELETE = handle_one

    def log_request(self, code="-", size="-"):
        if self.path != "/health" and not self.path.startswith("/echo"):
            print(self.command, self.path, int(code), flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    MARK.touch()
    if ROLE == "store":
        if FLAW == "dead" or (FLAW == "locked" and RESTARTED):
            sys.exit("store.lock is held")
        if FLAW == "never_ready" and RESTARTED:
            threading.Event().wait()
        items.update(json.loads(FILE.read_text()) if FILE.exists() else {})
    elif RESTARTED and (tally := os.environ.get("TALLY")):
        with open(tally, "a") as file:
            file.write("x")
        state["unlucky"] = os.path.getsize(tally) % 2 == 1
    ThreadingTCPServer.allow_reuse_address = ThreadingTCPServer.daemon_threads = True
    host, _, port = os.environ["LISTEN"].rpartition(":")
    ThreadingTCPServer((host, int(port)), Handler).serve_forever()
