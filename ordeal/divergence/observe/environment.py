"""Which environment variables compared code reads, and what it writes to them."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .installed import is_installed

_GO_BETWEENS = ("os", "collections.abc", "_collections_abc", __name__)


class Environment:
    """Attributes:
    read: The names that the project's own code asked for. What libraries read is theirs.
    before: The first value of each variable that was written.
    """

    def __init__(self) -> None:
        self.read: set[str] = set()
        self.before: dict[str, str | None] = {}

    @contextmanager
    def watched(self, packages: frozenset[str]) -> Iterator[None]:
        """`packages` count as the project's even if they are installed."""
        plain: Any = type(os.environ)
        read, before = self.read, self.before

        def remember(environ: Any, name: str) -> None:
            if name not in before:
                before[name] = environ.get(name)

        class Watched(plain):  # type: ignore[misc]
            def __getitem__(self, name: str) -> Any:
                frame: Any = sys._getframe(1)
                writing = False
                while frame and (module := str(frame.f_globals.get("__name__"))) in _GO_BETWEENS:
                    writing = writing or module == __name__
                    frame = frame.f_back
                if frame and not writing:
                    file = frame.f_code.co_filename
                    if module.partition(".")[0] in packages or not is_installed(file):
                        read.add(name)
                return plain.__getitem__(self, name)

            def __setitem__(self, name: str, value: str) -> None:
                remember(self, name)
                plain.__setitem__(self, name, value)

            def __delitem__(self, name: str) -> None:
                remember(self, name)
                plain.__delitem__(self, name)

        if plain is dict:  # A test has replaced it.
            yield
            return
        environ = os.environ
        environ.__class__ = Watched
        try:
            yield
        finally:
            environ.__class__ = plain

    def changes(self) -> dict[str, str | None]:
        now = {name: os.environ.get(name) for name in sorted(self.before)}
        return {name: value for name, value in now.items() if value != self.before[name]}

    def restore(self) -> None:
        for name, value in list(self.before.items()):
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        self.before.clear()
