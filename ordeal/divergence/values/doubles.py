"""Callbacks and collaborators that stand in for real ones, and note what they are told."""

from collections.abc import Callable, Mapping
from typing import Any

# Is given who was called, and with what. Whoever observes calls sets it.
Listener = Callable[[str, tuple[Any, ...], Mapping[str, Any]], object]
listeners: list[Listener] = []

# What a parameter annotated as a callable may be given, keyed by source.
LAMBDAS: dict[str, Callable[..., object]] = {
    "lambda x, *_: x": lambda x, *_: x,
    "lambda *_: None": lambda *_: None,
    "lambda *_: 0": lambda *_: 0,
    "lambda *_: True": lambda *_: True,
    "lambda *_: False": lambda *_: False,
    "lambda *a: len(repr(a))": lambda *a: len(repr(a)),
    "lambda *a: len(repr(a)) / 2": lambda *a: len(repr(a)) / 2,
    "lambda *a: sum(repr(a).encode()) % 3": lambda *a: sum(repr(a).encode()) % 3,
    "lambda *a: sum(repr(a).encode()) % 2 == 0": lambda *a: sum(repr(a).encode()) % 2 == 0,
    "lambda *a: repr(a)": lambda *a: repr(a),
    "lambda *_, **__: None": lambda *_, **__: None,
    "lambda *_: 1 / 0": lambda *_: 1 / 0,
}


def _tell(name: str, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> None:
    for listener in listeners:
        listener(name, args, kwargs)


def callback(source: str, name: str) -> Callable[..., object]:
    function = LAMBDAS[source]

    def told(*args: Any, **kwargs: Any) -> object:
        _tell(name, args, kwargs)
        return function(*args, **kwargs)

    told.__name__ = told.__qualname__ = "<lambda>"
    return told


class StandIn:
    """Does what `unittest.mock.MagicMock` does, as which a witness spells it, but cheaply.

    Args:
        name: The path to it, such as `mailer.send`.
        members: Its attributes, and its `return_value`. Any other is a new stand-in.
    """

    __slots__ = ("_awaited", "_members", "_name")
    _name: str
    _members: dict[str, Any]
    _awaited: bool

    def __init__(self, name: str, members: dict[str, Any], awaited: bool = False) -> None:
        for slot, value in (("_name", name), ("_members", members), ("_awaited", awaited)):
            object.__setattr__(self, slot, value)

    def __getattr__(self, member: str) -> Any:
        if member.startswith("__"):
            raise AttributeError(member)
        if member not in self._members:
            step = "()" if member == "return_value" else f".{member}"
            self._members[member] = StandIn(self._name + step, {})
        return self._members[member]

    def __setattr__(self, member: str, value: object) -> None:
        _tell(f"{self._name}.__setattr__", (member, value), {})
        self._members[member] = value

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._awaited:
            return self._later(args, kwargs)
        _tell(self._name, args, kwargs)
        return self.return_value

    async def _later(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        _tell(self._name, args, kwargs)
        return self.return_value

    def __enter__(self) -> Any:
        _tell(f"{self._name}.__enter__", (), {})
        return StandIn(f"{self._name}.__enter__()", {})

    def __exit__(self, kind: type | None, *_: object) -> None:
        _tell(f"{self._name}.__exit__", (kind,), {})

    def __deepcopy__(self, memo: object) -> "StandIn":
        return self

    def __repr__(self) -> str:
        return f"<{self._name}>"
