"""Declared side effects, and calling any other helper that the user gave."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

from ...core.errors import HarnessError
from ..contain import current
from ..options import SideEffect
from ..values.build import clone


class HelperFailed(Exception):
    """Something that the user gave us to compare with has raised."""


def helping(role: str, helper: Any, *args: object) -> Any:
    try:
        return helper(*args)
    except (Exception, SystemExit) as error:
        raise HelperFailed(f"the {role} raised {type(error).__name__}: {error}") from None


def _declaring() -> AbstractContextManager[object]:
    """What a side effect's own functions use, the compared code may use too."""
    with suppress(HarnessError):  # Outside any boundary, there is nothing to declare it to.
        return current().declaring()
    return nullcontext()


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
            with _declaring():
                state = helping(f"capture of side effect {name!r}", effect.capture)
            yield name, state

    def restore(self) -> None:
        for name, effect in self._declared.items():
            first = clone(self._first[name], {})
            with _declaring():
                helping(f"restore of side effect {name!r}", effect.restore, first)

    @contextmanager
    def restored(self) -> Iterator["Effects"]:
        try:
            yield self
        finally:
            self.restore()
