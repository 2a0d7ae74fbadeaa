"""An issue tracker behind a login. The buggy one keeps its tickets in memory."""

import json
import os
import secrets
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

FILE = Path("/data/things.json")
things = json.loads(FILE.read_text()) if FILE.exists() else {}


def keep(path, value):
    things[path] = value
    forgets = os.environ["VARIANT"] == "buggy"
    kept = {key: each for key, each in things.items() if not (forgets and "/tickets/" in key)}
    FILE.with_suffix(".new").write_text(json.dumps(kept))
    FILE.with_suffix(".new").replace(FILE)
    return value


def answer(method, path, body, authorization):
    if path == "/health":
        return 200, {}
    if path == "/signup":
        keep("account " + json.loads(body)["email"], json.loads(body)["password"])
        return 201, {}
    if path == "/login":
        form, token = dict(parse_qsl(body)), secrets.token_hex()
        if things.get("account " + form["username"]) != form["password"]:
            return 401, {}
        return 201, keep(f"Bearer {token}", {"access_token": token})
    if authorization not in things or path.startswith("/users"):
        return 403, {}
    if method == "GET":
        return (200, things[path]) if path in things else (404, {})
    thing = json.loads(body) | {"id": secrets.randbelow(10**12)}
    return 201, keep(f"{path}/{thing['id']}", {"data": thing} if "tickets" in path else thing)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        status, value = answer(self.command, self.path, body, self.headers["Authorization"])
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    do_POST = do_GET


HTTPServer(("", 8000), Handler).serve_forever()
