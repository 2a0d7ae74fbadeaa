"""Which environment variables compared code reads, and what it writes to them."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from .installed import is_installed

_GO_BETWEENS = ("os", "collections.abc", "_collections_abc")
_watching: list["Environment"] = []


class Environment:
    """Watches `os.environ`.

    Attributes:
        read: The names that the project's own code asked for. What libraries read is theirs.
        before: The first value of each variable that was written.
    """

    def __init__(self) -> None:
        self._packages: frozenset[str] = frozenset()
        self.read: set[str] = set()
        self.before: dict[str, str | None] = {}

    @contextmanager
    def watched(self, packages: frozenset[str]) -> Iterator[None]:
        """`packages` count as the project's even if they are installed."""
        self._packages = packages
        environ, plain = os.environ, type(os.environ)
        if isinstance(environ, dict):  # A test has replaced it.
            yield
            return
        _watching.append(self)
        environ.__class__ = _reporting(plain)
        try:
            yield
        finally:
            environ.__class__ = plain
            _watching.remove(self)

    def on_read(self, name: str, frame: Any) -> None:
        while frame.f_back and frame.f_globals.get("__name__") in _GO_BETWEENS:
            frame = frame.f_back
        module = str(frame.f_globals.get("__name__"))
        own = module.partition(".")[0] in self._packages
        if module != __name__ and (own or not is_installed(frame.f_code.co_filename)):
            self.read.add(name)

    def on_write(self, name: str) -> None:
        self.before.setdefault(name, os.environ.get(name))

    def assume(self, name: str, value: str) -> None:
        """Set a variable until `restore`."""
        self.on_write(name)
        os.environ[name] = value
        time.tzset()

    def changes(self) -> dict[str, str | None]:
        now = {name: os.environ.get(name) for name in sorted(self.before)}
        return {name: value for name, value in now.items() if value != self.before[name]}

    def restore(self) -> None:
        for name, value in list(self.before.items()):
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        if "TZ" in self.before:
            time.tzset()
        self.before.clear()


@cache
def _reporting(plain: Any) -> Any:
    """The object itself is given this class, as code may hold it under any name."""

    class Reporting(plain):  # type: ignore[misc]
        def __getitem__(self, name: str) -> Any:
            for watcher in _watching:
                watcher.on_read(name, sys._getframe(1))
            return super().__getitem__(name)

        def __setitem__(self, name: str, value: str) -> None:
            for watcher in _watching:
                watcher.on_write(name)
            super().__setitem__(name, value)

        def __delitem__(self, name: str) -> None:
            for watcher in _watching:
                watcher.on_write(name)
            super().__delitem__(name)

    return Reporting
