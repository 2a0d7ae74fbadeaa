"""A store of notes, whose behaviour is set by the file `mode` beside it.

fixed    keeps each note on disk
buggy    keeps notes in memory only
other    has the bug mended, but refuses to take a note
flaky    is buggy on every third start of the stack, counted in the file that COUNTER names
dead     exits as it starts
"""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import TCPServer

port, scratch = int(sys.argv[1]), Path(sys.argv[2])
mode = Path(__file__).with_name("mode").read_text().strip()
if mode == "dead":
    sys.exit("no database is configured")
if not (scratch / "started").exists():
    if counter := os.environ.get("COUNTER"):
        with open(counter, "a") as file:
            file.write(".")
            turn = file.tell()
        if mode == "flaky":
            mode = "buggy" if turn % 3 == 0 else "fixed"
    (scratch / "started").write_text(mode)
mode = (scratch / "started").read_text()
saved = scratch / "note"
notes = [saved.read_text()] if saved.exists() else []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        notes.append("milk")
        if mode != "buggy":
            saved.write_text("milk")
        self.answer(500 if mode == "other" else 201, {"id": 1})

    def do_GET(self):
        if self.path == "/":
            self.answer(200, {})
        else:
            print("asked by", self.headers.get("Authorization"), flush=True)
            self.answer(200 if notes else 404, {"text": notes and notes[0]})

    def answer(self, status, value):
        payload = json.dumps(value).encode()
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)


TCPServer.allow_reuse_address = True
TCPServer(("127.0.0.1", port), Handler).serve_forever()
