"""Whether a container is ready now. The engine's verdict can be a whole interval old."""

import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

from docker.errors import APIError

from ..addresses import Address
from ..handshakes import SERVERS
from ..probe import program_of, server_among
from .engine import Engine, published_at
from .execute import execute
from .member import Member
from .model import Data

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


def passes(engine: Engine, member: Member, limit: float, cancel: threading.Event | None) -> bool:
    """Run the check, for no longer than its own timeout or `limit` seconds."""
    nanoseconds = member.found["Config"]["Healthcheck"].get("Timeout")
    timeout = min(nanoseconds / 1e9 if nanoseconds else _DEFAULT_TIMEOUT, limit)
    try:
        return execute(engine, member.id, check_of(member) or (), timeout, cancel).code == 0
    except ConnectionRefusedError:
        return False


def exposed(member: Member) -> set[int]:
    ports = member.found["Config"].get("ExposedPorts") or ()
    return {int(port[:-4]) for port in ports if port.endswith("/tcp") and port[:-4].isdigit()}


def introduce(member: Member) -> None:
    """Tell its probe what can be known before it has run."""
    usual = {server.port for server in SERVERS} & exposed(member)
    member.probe.may_serve = usual | {port.target for port in member.service.ports}
    config = member.found["Config"]
    first_words = [(config.get(key) or [""])[0] for key in ("Entrypoint", "Cmd")]
    member.probe.server = server_among(map(program_of, first_words))
    if not member.probe.server and first_words[1].startswith("-") and len(usual) == 1:
        member.probe.server = next(each for each in SERVERS if each.port in usual)


def ready(
    engine: Engine, member: Member, limit: float, cancel: threading.Event | None = None
) -> bool | None:
    """Ask its check if it has one, and its ports if it has none or is a database."""
    found = engine.inspect(member.id)
    if found["State"]["Status"] != "running":
        return None if member.finished else False
    checked = passes(engine, member, limit, cancel) if check_of(member) else None
    # The usual checks of database images pass on the private server that sets them up.
    if checked is False or (checked and not member.probe.server):
        return checked
    ports = listening(engine, found)
    if ports is None:
        return checked
    reach = partial(_reach, engine, found)
    accepts = member.probe.ready(ports, partial(programs, engine, member), reach)
    return checked if accepts is None else accepts


def listening(engine: Engine, found: Data) -> set[int] | None:
    """Return the ports on which it takes connections from outside, if that can be known."""
    if found["HostConfig"]["NetworkMode"] == "host":  # Its ports cannot be told from others'.
        return None
    table, process = "", Path("/proc", str(found["State"]["Pid"]))
    with suppress(OSError):
        # The id shows that the number means the same process to us as to the engine.
        if engine.local and found["Id"] in (process / "cgroup").read_text():
            table = (process / "net/tcp").read_text()
            table += (process / "net/tcp6").read_text()
    if not table:
        with suppress(ConnectionRefusedError):
            command = ["cat", "/proc/net/tcp", "/proc/net/tcp6"]
            table = execute(engine, found["Id"], command, 10).stdout.decode(errors="replace")
    if "local_address" not in table:
        return None
    rows = (line.split() for line in table.splitlines())
    bound = (row[1].partition(":") for row in rows if row[3:4] == [_LISTEN])
    return {int(port, 16) for host, _, port in bound if not host.endswith(_LOOPBACK_ENDINGS)}


def still_private(engine: Engine, member: Member) -> bool:
    """Whether it exposes TCP ports, yet is known to take no connection from outside."""
    return bool(exposed(member)) and listening(engine, engine.inspect(member.id)) == set()


def programs(engine: Engine, member: Member) -> list[str]:
    with suppress(APIError):
        return [program_of(row[-1]) for row in engine.api.top(member.id)["Processes"] or ()]
    return []


def _reach(engine: Engine, found: Data, port: int) -> Address | None:
    networks = (found["NetworkSettings"]["Networks"] or {}).values() if engine.near else ()
    own = next((each["IPAddress"] for each in networks if each["IPAddress"]), None)
    return (own, port) if own else published_at(engine, found, port)
