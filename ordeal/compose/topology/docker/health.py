"""A container's own health check, run now. The engine's verdict can be a whole interval old."""

import threading

from docker.errors import APIError

from ..tasks import wait_until
from .engine import Engine
from .member import Member

_DEFAULT_TIMEOUT = 30.0
_LISTEN = "0A"
# As the kernel prints them: 127.0.0.0/8 (Docker's own DNS is there too), and ::1.
_LOOPBACK_ENDINGS = ("7F", "0" * 24 + "01000000")


def check_of(member: Member) -> list[str] | None:
    """Return the command of its check, whether from the Compose file or from the image."""
    config = member.found["Config"]
    kind, *words = (config.get("Healthcheck") or {}).get("Test") or ["NONE"]
    if kind == "CMD-SHELL":
        return [*(config.get("Shell") or ["/bin/sh", "-c"]), *words]
    return words if kind == "CMD" else None


def passes(engine: Engine, member: Member, limit: float, cancel: threading.Event) -> bool:
    """Run the check, for no longer than its own timeout or `limit` seconds."""
    nanoseconds = member.found["Config"]["Healthcheck"].get("Timeout")
    timeout = min(nanoseconds / 1e9 if nanoseconds else _DEFAULT_TIMEOUT, limit)
    try:
        run = engine.api.exec_create(member.id, check_of(member), stdout=False, stderr=False)
        engine.api.exec_start(run, detach=True)
        wait_until(lambda: engine.api.exec_inspect(run)["ExitCode"] is not None, timeout, cancel)
        return bool(engine.api.exec_inspect(run)["ExitCode"] == 0)
    except APIError:  # It has just stopped, or the program of its check is missing.
        return False


def still_private(engine: Engine, member: Member) -> bool:
    """Whether it exposes TCP ports, yet is known to take no connection from outside."""
    if not any(port.endswith("/tcp") for port in member.found["Config"].get("ExposedPorts") or ()):
        return False
    try:
        run = engine.api.exec_create(member.id, ["cat", "/proc/net/tcp", "/proc/net/tcp6"])
        table = engine.api.exec_start(run).decode(errors="replace")
    except APIError:
        return False
    rows = (line.split() for line in table.splitlines())
    bound = [row[1].partition(":")[0] for row in rows if row[3:4] == [_LISTEN]]
    return "local_address" in table and all(each.endswith(_LOOPBACK_ENDINGS) for each in bound)
