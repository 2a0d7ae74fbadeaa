"""Declared side effects, and calling any other helper that the user gave."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ..options import SideEffect
from ..values.build import clone


class HelperFailed(Exception):
    """Something that the user gave us to compare with has raised."""


def helping(role: str, helper: Any, *args: object) -> Any:
    try:
        return helper(*args)
    except (Exception, SystemExit) as error:
        raise HelperFailed(f"the {role} raised {type(error).__name__}: {error}") from None


class Effects:
    """Holds the first state of each side effect. Forks inherit it, so a crash cannot lose it."""

    def __init__(self, declared: Mapping[str, SideEffect[Any]]) -> None:
        self._declared = declared
        self._first = {
            name: helping(f"copy of side effect {name!r}", clone, state, {})
            for name, state in self.states()
        }

    def states(self) -> Iterator[tuple[str, object]]:
        for name, effect in self._declared.items():
            yield name, helping(f"capture of side effect {name!r}", effect.capture)

    def restore(self) -> None:
        for name, effect in self._declared.items():
            helping(
                f"restore of side effect {name!r}", effect.restore, clone(self._first[name], {})
            )

    @contextmanager
    def restored(self) -> Iterator["Effects"]:
        try:
            yield self
        finally:
            self.restore()
