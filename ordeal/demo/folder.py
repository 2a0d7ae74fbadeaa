"""Writing the shop out, and fixing its bugs."""

import random
import socket
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from ..core.errors import ConfigError, HarnessError
from ..core.files import MIB, StrPath, read_text, write_atomic
from ..guard.manifest import write_manifest

DEFAULT_NAME = "ordeal-demo"
BUG = (
    "            if self.db.total_changes % 100 == 0:  # Commits are slow, so do them in batches.\n"
    "                self.db.commit()\n"
)
FIX = "            self.db.commit()\n"
RACE = '    return 200, {"discount": 500}\n'
RACE_FIX = (
    '    if marked["was_used"]:\n        return 409, {"error": "the voucher has been used"}\n'
)

_APP = Path(__file__).with_name("app")
# The guard keeps its ports, so they lie below those that the kernel hands to any connection.
_PORTS = range(10_000, 19_000)


def write_shop(directory: StrPath | None) -> Path:
    """Write the buggy shop into a new or empty folder, and return that."""
    folder = _claim(directory)
    ports = _free_ports()
    for source in _APP.iterdir():
        if source.is_file():
            text = read_text(source, limit=MIB).replace("\r\n", "\n")
            for mark in ("@API_PORT@", "@WORKER_PORT@", "@LINK_PORT@"):
                if mark in text:
                    text = text.replace(mark, str(next(ports)))
            write_atomic(folder / source.name, text)
    # This makes the folder a workspace, so that its guard stays out of any repository around it.
    write_manifest(folder, ())
    return folder


def edit_shop(folder: Path, old: str, new: str) -> None:
    app = folder / "app.py"
    write_atomic(app, read_text(app, limit=MIB).replace(old, new))


def _claim(directory: StrPath | None) -> Path:
    folder = Path(DEFAULT_NAME if directory is None else directory)
    try:
        for number in count(2):
            with suppress(FileExistsError):
                folder.mkdir(parents=True)
                break
            if directory is None:
                folder = Path(f"{DEFAULT_NAME}-{number}")
            elif folder.is_dir() and not any(folder.iterdir()):
                break
            else:
                raise ConfigError(
                    f"{folder} is not an empty folder, and the demo overwrites nothing. "
                    "Name a new one."
                )
    except OSError as error:
        raise HarnessError(f"{folder}: cannot be made: {error.strerror}") from None
    return folder.resolve()


def _free_ports() -> Iterator[int]:
    for port in random.SystemRandom().sample(_PORTS, 200):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        yield port
    raise HarnessError(f"No port from {_PORTS[0]} to {_PORTS[-1]} is free on 127.0.0.1.")
