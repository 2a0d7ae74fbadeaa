"""Faults at our own client. The answer has already arrived, so the service sees nothing of them."""

import time
from dataclasses import dataclass

from .fault import Fault


@dataclass(frozen=True)
class DelayResponse(Fault):
    scope = "client"

    delay: float = 0.005

    def tamper(self, body: bytes) -> bytes:
        time.sleep(self.delay)
        return body


class CorruptResponse(Fault):
    scope = "client"

    def tamper(self, body: bytes) -> bytes:
        return b"\xff" + body[: len(body) // 2]
