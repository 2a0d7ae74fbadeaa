"""A service for the topology tests. It keeps its files in $DATA and listens on $PORT."""

import errno
import json
import os
import signal
import socket
import socketserver
import subprocess
import sys
import uuid
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

DATA = Path(os.environ.get("DATA", "/tmp"))
BOOT = uuid.uuid4().hex


def dial(to, send="GET /me HTTP/1.0"):
    host, _, port = to.rpartition(":")
    try:
        with socket.create_connection((host, int(port)), timeout=5) as peer:
            peer.sendall(send.encode() + b"\r\n\r\n")
            return peer.recv(100).decode().partition("\r\n")[0] or "closed"
    except OSError as error:
        return type(error).__name__


def read(name):
    return (DATA / name).read_text() if (DATA / name).exists() else None


def grow(name):
    try:
        (DATA / name).write_bytes(bytes(100_000))
    except OSError as error:
        return errno.errorcode[error.errno]
    return "grown"


def spawn():
    sleeper = [sys.executable, "-c", "import time; time.sleep(600)"]
    return [subprocess.Popen(sleeper, start_new_session=new).pid for new in (False, True)]


ACTIONS = {
    "me": lambda: {"boot": BOOT, "pid": os.getpid()},
    "env": lambda name: os.environ.get(name),
    "write": lambda name, text: (DATA / name).write_text(text),
    "read": read,
    "grow": grow,
    "list": lambda name="": os.listdir(DATA / name),
    "remove": lambda name: (DATA / name).unlink(),
    "dial": dial,
    "spawn": spawn,
    "say": lambda text, times="1": print("\n".join([text] * int(times)), flush=True),
    "exit": lambda code: os._exit(int(code)),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        body = json.dumps(ACTIONS[url.path[1:] or "me"](**dict(parse_qsl(url.query)))).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def farewell(*_):
    if os.environ.get("LINGER"):
        print("lingering", flush=True)
        return
    (DATA / "farewell").write_text("said")
    os._exit(0)


if __name__ == "__main__":
    if not os.environ.get("DEAF"):
        signal.signal(signal.SIGTERM, farewell)
    print("booted", flush=True)
    socketserver.ThreadingTCPServer.allow_reuse_address = True
    address = os.environ.get("BIND", "0.0.0.0"), int(os.environ.get("PORT", "8000"))
    socketserver.ThreadingTCPServer(address, Handler).serve_forever()
