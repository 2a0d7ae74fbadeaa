"""A small shop: an API that takes orders, and a worker that keeps them in a ledger.

Run one of the two as `python app.py api` or `python app.py worker`.
"""

import json
import os
import signal
import sqlite3
import sys
import threading
from collections.abc import Callable
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any

Json = dict[str, Any]
Answer = tuple[int, Json]
App = Callable[[str, str, Json], Answer]

PRICES_IN_CENTS = {"kettle": 3400, "teapot": 1850}


class Ledger:
    """The worker's record of orders."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.lock = threading.Lock()
        self.used_vouchers: set[str] = set()
        self.db = sqlite3.connect(folder / "ledger.db", check_same_thread=False)
        self.db.execute("CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, body TEXT)")

    def add(self, details: Json) -> Json:
        order = {**details, "id": f"ord_{os.urandom(4).hex()}", "state": "confirmed"}
        with self.lock:
            self.db.execute("INSERT INTO orders VALUES (?, ?)", (order["id"], json.dumps(order)))
            if self.db.total_changes % 100 == 0:  # Commits are slow, so do them in batches.
                self.db.commit()
        return order

    def find(self, order_id: str) -> Json | None:
        with self.lock:
            row = self.db.execute("SELECT body FROM orders WHERE id = ?", (order_id,)).fetchone()
        return json.loads(row[0]) if row else None

    def close(self) -> None:
        with self.lock:
            self.db.commit()
            self.db.close()

    def answer(self, method: str, path: str, body: Json) -> Answer:
        match method, path.split("/")[1:]:
            case "POST", ["orders"]:
                return 201, self.add(body)
            case "GET", ["orders", order_id]:
                order = self.find(order_id)
                return (200, order) if order else (404, {"error": "no such order"})
            case "GET", ["vouchers", code]:
                return 200, {"used": code in self.used_vouchers}
            case "PUT", ["vouchers", code]:
                with self.lock:
                    was_used = code in self.used_vouchers
                    self.used_vouchers.add(code)
                return 200, {"was_used": was_used}
            case "GET", ["health"]:
                return 200, {"ok": True}
        return 404, {"error": "no such route"}


def api(method: str, path: str, body: Json) -> Answer:
    """The public side. It prices orders, and keeps nothing itself."""
    match method, path.split("/")[1:]:
        case "GET", ["products"]:
            return 200, {"products": sorted(PRICES_IN_CENTS)}
        case "POST", ["orders"]:
            product, quantity = str(body.get("product")), body.get("quantity")
            if product not in PRICES_IN_CENTS or not isinstance(quantity, int) or quantity < 1:
                return 422, {"error": "an order needs a known product and a quantity"}
            total = PRICES_IN_CENTS[product] * quantity
            order = {"product": product, "quantity": quantity, "total": total}
            return ask_worker("POST", path, order)
        case "GET", ["orders", _] | ["health"]:
            return ask_worker("GET", path)
        case "POST", ["vouchers"]:
            return 201, {"code": f"v{os.urandom(4).hex()}0"}
        case "POST", ["vouchers", code, "redeem"]:
            return redeem(f"/vouchers/{code}")
    return 404, {"error": "no such route"}


def redeem(voucher: str) -> Answer:
    if ask_worker("GET", voucher)[1].get("used"):
        return 409, {"error": "the voucher has been used"}
    status, marked = ask_worker("PUT", voucher)
    if status != 200:
        return status, marked
    return 200, {"discount": 500}


def ask_worker(method: str, path: str, body: Json | None = None) -> Answer:
    connection = HTTPConnection(os.environ["WORKER"], timeout=3)
    try:
        connection.request(method, path, json.dumps(body) if body else None)
        response = connection.getresponse()
        return response.status, json.load(response)
    except (OSError, HTTPException):
        return 503, {"error": "the worker is unavailable"}
    finally:
        connection.close()


def serve(name: str, app: App) -> None:
    """Answer JSON over HTTP on the address in LISTEN, until told to stop."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            try:
                body = dict(json.loads(sent or b"{}"))
            except (TypeError, ValueError):
                status, answer = 400, {"error": "the body must be a JSON object"}
            else:
                status, answer = app(self.command, self.path, body)
            if self.path != "/health":
                print(self.command, self.path, status, flush=True)
            payload = json.dumps(answer).encode()
            self.send_response_only(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(payload)))
            self.end_headers()
            self.wfile.write(payload)

        do_POST = do_PUT = do_GET

    class Server(ThreadingTCPServer):
        allow_reuse_address = daemon_threads = True

    host, _, port = os.environ["LISTEN"].rpartition(":")
    with Server((host, int(port)), Handler) as server:
        print(f"{name} started", flush=True)
        server.serve_forever()


def main(role: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    if role == "api":
        serve("api", api)
        return
    ledger = Ledger(Path(os.environ["DATA"]))
    try:
        serve("worker", ledger.answer)
    finally:
        ledger.close()


if __name__ == "__main__":
    main(sys.argv[1])
