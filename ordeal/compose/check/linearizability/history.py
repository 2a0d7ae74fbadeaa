"""What a user gives the checker: operations, and perhaps a model."""

import math
import reprlib
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 60


class Op(Struct, frozen=True):
    """One operation of a history.

    Attributes:
        client: Who sent it. It plays no part in the verdict.
        f: What it does, such as "read".
        key: Which object it acts on. Each key is checked by itself.
        value: Its argument.
        result: Its answer.
        start: When it was sent, on any clock that the whole history shares. Required.
        end: When it was answered. Required. None if it never was: then it took effect once, at any
            time after `start`, or not at all.
    """

    client: Hashable
    f: str
    key: Hashable = None
    value: object = None
    result: object = None
    # Not None by default: a history whose ends were forgotten would always pass.
    start: float = math.nan
    end: float | None = math.nan

    def __str__(self) -> str:
        argument = "" if self.value is None else _BRIEF.repr(self.value)
        text = f"{self.f}({argument})"
        if self.key is not None:
            text += f" on {_BRIEF.repr(self.key)}"
        if self.end is not None and (self.result is not None or self.f == "read"):
            text += f" -> {_BRIEF.repr(self.result)}"
        return text


@dataclass(frozen=True)
class Model:
    """How one object behaves when it has a single client.

    Attributes:
        initial: Its first state. States must be hashable: use tuples and frozensets.
        step: Given a state and an `Op`, returns the next state and the result that is due. It must
            not look at the op's `result`, `client` or times.
        reads: The values of `f` that never change the state. Naming them speeds up the search.
    """

    initial: Hashable
    step: Callable[[Any, Op], tuple[Hashable, object]]
    reads: Collection[str] = ()
