"""What a call does to the world around it, and undoing that before the next call."""

import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ..contain import Boundary
from ..options import Options
from ..values import doubles
from ..values.terms import Term, keyword, node, packed
from . import labels
from .caller import Caller
from .environment import Environment
from .files import Files
from .installed import is_installed
from .reach import reach
from .snapshot import Camera
from .state import UNSET, State
from .subject import Subject

Seen = list[tuple[str, bytes]]

_MOST_CALLS = 10_000
_MOST_WARNINGS = 100
_LOG_LEVELS = ("debug", "info", "warn", "warning", "error", "exception", "critical", "log")
_NOT_THE_CALLS = (ResourceWarning, ImportWarning, SyntaxWarning)


class Surroundings:
    """Globals, files, the environment, warnings, and what callbacks and stand-ins are told."""

    def __init__(
        self, subject: Subject, options: Options, camera: Camera, boundary: Boundary
    ) -> None:
        self._camera, self._boundary = camera, boundary
        helpers = [f for e in options.side_effects.values() for f in (e.capture, e.restore)]
        self.state = State(subject.places, reach(*helpers))
        home, temp, checkout = boundary.folders
        named = {"~": home, "$TMPDIR": temp, ".": checkout}
        self.files = Files({name: folder for name, folder in named.items() if folder})
        self.environment = Environment()
        self._packages = subject.reach.packages
        self._calls: list[Term] = []
        self._warnings: dict[Term, bool] = {}

    @contextmanager
    def watched(self) -> Iterator[None]:
        self._boundary.before_change = self.files.remember
        with self.environment.watched(self._packages), warnings.catch_warnings(action="always"):
            warnings.showwarning = self._on_warning
            doubles.listeners[:] = [self._on_call]
            try:
                yield
            finally:
                doubles.listeners.clear()

    def _on_call(self, name: str, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
        owner, _, method = name.rpartition(".")
        if len(self._calls) < _MOST_CALLS and not (method in _LOG_LEVELS and "log" in owner):
            # Now, as the code may go on to change them, and by a camera that uses up no iterator.
            look = Camera(self._camera.names, 0, self._camera.viewed).term
            given = (*map(look, args), *(keyword(k, look(v)) for k, v in kwargs.items()))
            self._calls.append(("step", name, given))

    def _on_warning(self, message: Any, category: Any, filename: str, *_: Any, **__: Any) -> None:
        if issubclass(category, _NOT_THE_CALLS) or len(self._warnings) >= _MOST_WARNINGS:
            return
        frame: Any = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__") in ("warnings", "_py_warnings"):
            frame = frame.f_back
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        ours = package in self._packages or not is_installed(frame.f_code.co_filename)
        own = ours and any(name.startswith("warn") for name in frame.f_code.co_names)
        # `stacklevel` decides whose line is blamed, and so whether the default filter shows it.
        at_caller = own and filename == Caller.invoke.__code__.co_filename
        told = (str(message), *([keyword("blames", "the caller")] if at_caller else []))
        self._warnings["error", self._camera.names.label(category), told] = own

    def forget(self) -> None:
        """Drop what was said while the input was being made."""
        if self._calls or self._warnings or self.environment.read:
            self._calls.clear()
            self._warnings.clear()
            self.environment.read.clear()

    def look(self, seen: Seen) -> tuple[str, ...]:
        """Add what has happened. Return the labels of the globals that changed, caches too."""
        if self._calls:
            seen.append((labels.CALLS, packed(node("list", self._calls))))
        if self._warnings:
            for label, own in ((labels.WARNINGS, True), (labels.LIBRARY_WARNINGS, False)):
                if issued := [term for term, whose in self._warnings.items() if whose is own]:
                    seen.append((label, packed(node("set", sorted(issued, key=packed)))))
        if self.environment.before and (written := self.environment.changes()):
            seen.append((labels.ENVIRONMENT, self._camera.freeze(written)))
        changed = self.state.changes()
        for label, value in changed.items():
            if not labels.is_cache(label):
                gone = packed(("note", "deleted", ()))
                seen.append((label, gone if value is UNSET else self._camera.freeze(value)))
        return tuple(changed)

    def restore(self) -> None:
        self.state.restore()
        self.files.restore()
        if self.environment.before:
            self.environment.restore()
