"""A help desk: an API in front of a key-value store, with flaws that FLAW switches on."""

import contextlib
import json
import os
import signal
import sys
import threading
import time
import traceback
import uuid
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qs

ROLE, FLAWS = sys.argv[1], os.environ.get("FLAW", "").split()
DATA = Path(os.environ["DATA"])
FILE, MARK = Path(os.environ.get("FILE", DATA / "desk.json")), DATA / f"{ROLE}.ran"
RESTARTED, STARTED = MARK.exists(), time.monotonic()
lock, busy = threading.Lock(), threading.Semaphore(100)
data, memory, pool = {}, {"logins": 0, "names": set()}, []


def keep(method, key, body):
    with lock:
        if method == "GET":
            return (200, data[key]) if key in data or key == "ping" else (404, None)
        if method == "POST":  # Adds to a number, in one step.
            body = data.get(key, 0) + body
        data[key] = body
        if "forgets" not in FLAWS:
            FILE.with_suffix(".new").write_text(json.dumps(data))
            FILE.with_suffix(".new").replace(FILE)
        return 200, body


def store(method, key, body=None):
    """One call. With a pool, a connection that failed is dropped, but the call is not repeated."""
    pooled = "pool" in FLAWS and pool
    connection = pool.pop() if pooled else HTTPConnection(os.environ["STORE"], timeout=8)
    connection.request(method, f"/{key}", None if body is None else json.dumps(body))
    value = json.load(connection.getresponse())
    if "pool" in FLAWS:
        pool[:] = [connection]
    return value


def like(key):
    if "lost_like" in FLAWS:
        return store("PUT", key, store("GET", key) + 1)
    if "moved_bug" in FLAWS:  # The same bug, with other calls.
        return store("PATCH", key, store("GET", key) + 1)
    if "locked" in FLAWS:
        with lock:
            return store("PUT", key, store("GET", key) + 1)
    if "retries" in FLAWS:
        with contextlib.suppress(OSError, HTTPException):
            return store("POST", key, 1)
    return store("POST", key, 1)


def site(handler, method, path, raw):
    """The routes that need no store."""
    if (method, path) == ("GET", "/login"):
        handler.extra = [("Set-Cookie", "csrf=c5f1e7a2d9; Path=/; Secure")]
        return 200, '<input name="csrf" value="c5f1e7a2d9">'
    if path == "/login":
        form, memory["logins"] = parse_qs(raw.decode()), memory["logins"] + 1
        if memory["logins"] > 3:
            return 429, {}
        if form["csrf"][0] not in handler.headers["Cookie"] or form["password"] != ["p w&=d-123"]:
            return 403, {}
        handler.extra = [("Set-Cookie", "sid=s3ss10n-77; Path=/"), ("Location", "/me?tab=1")]
        return 302, ""
    if path == "/me?tab=1":
        return (200, {"user": "ada"}) if "sid=" in handler.headers.get("Cookie", "") else (401, {})
    if path == "/signup":
        known = raw in memory["names"]
        memory["names"].add(raw)
        return (409 if known else 201), {}
    if path == "/away":
        handler.extra = [("Location", "http://elsewhere.invalid/x")]
        return 201, {}
    if path == "/echo":
        return 200, {"body": raw.decode(), **{k.lower(): v for k, v in handler.headers.items()}}
    if path == "/stall":  # Slow once, ever: the mark is kept outside the stack.
        mark = Path(os.environ["MARK"])
        if not mark.exists():
            mark.touch()
            time.sleep(60)
        return 200, {}
    if path == "/slow":
        time.sleep(0.8)
        return 200, {}
    return 404, {}


def front(handler, method, path, raw):
    _, kind, key, action, *_ = [*path.split("/"), "", "", ""]
    age = time.monotonic() - STARTED
    if path == "/health":
        return 200, None if "shallow" in FLAWS else store("GET", "ping")
    if ("cold" in FLAWS and not RESTARTED and age < 2) or (
        "slow" in FLAWS and RESTARTED and age < 2
    ):
        return 503, {}
    if kind == "profile":
        value = store(method, "profile", json.loads(raw) if raw else None)
        return (200, value) if value else (404, {})
    if kind != "tickets":
        return site(handler, method, path, raw)
    if not key:
        key = f"t1{uuid.uuid4().hex}"
        store("PUT", f"likes/{key}", 0)
        store("PUT", f"titles/{key}", json.loads(raw)["title"])
        return 201, {"id": key}
    if action == "likes":
        return 200, like(f"likes/{key}")
    if action == "title":
        return 200, store("PUT", f"titles/{key}", json.loads(raw)["title"])
    if action == "claim":
        with contextlib.nullcontext() if "claims" in FLAWS else lock:
            taken = key in memory
            time.sleep(0.002)
            memory[key] = True
        return (409 if taken else 200), {}
    if action == "move":  # From one number to another, in two steps.
        with lock:
            store("POST", f"left/{key}", -1)
            return 200, store("POST", f"right/{key}", 1)
    if action == "sides":
        with lock:
            return 200, sum(store("GET", f"{side}/{key}") or 0 for side in ("left", "right"))
    try:
        title, likes = store("GET", f"titles/{key}"), store("GET", f"likes/{key}")
    except OSError:
        if "lies" not in FLAWS:
            raise
        title, likes = "untitled", 0
    return (200, {"title": title, "likes": likes}) if title else (404, {})


class Handler(BaseHTTPRequestHandler):
    protocol_version, extra, disable_nagle_algorithm = "HTTP/1.1", (), True

    def handle_one(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with busy:
            try:
                if ROLE == "store":
                    status, answer = keep(self.command, self.path[1:], json.loads(raw or "null"))
                else:
                    status, answer = front(self, self.command, self.path, raw)
            except (OSError, HTTPException):
                print(traceback.format_exc(), *["and more"] * 20, sep="\n", flush=True)
                status, answer = 503, {}
            page = isinstance(answer, str) and ROLE != "store"
            payload = (answer if page else json.dumps(answer)).encode()
            with contextlib.suppress(OSError):
                self.send_response_only(status)
                for header in (("Content-Length", str(len(payload))), *self.extra):
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(payload)

    do_GET = do_POST = do_PUT = do_PATCH = handle_one


def stop(*_):
    for _ in range(100 * ("drains" in FLAWS and ROLE == "api")):
        busy.acquire()
    os._exit(0)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, stop)
    MARK.touch()
    data.update({"ping": 1}, **json.loads(FILE.read_text()) if FILE.exists() else {})
    ThreadingTCPServer.allow_reuse_address = ThreadingTCPServer.daemon_threads = True
    ThreadingTCPServer.handle_error = lambda *_: None
    ThreadingTCPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
