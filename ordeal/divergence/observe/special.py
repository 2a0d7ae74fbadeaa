"""What an object's special methods let callers do with it."""

from collections.abc import Sized
from functools import lru_cache
from typing import Any

# What an object can do, as against what it holds.
SPECIAL = (".special methods", ".__bool__()", ".maxlen", ".default_factory()")
_METHODS, _TRUTH, BOUND, MISSING = SPECIAL
_OPERATORS = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor".split()  # noqa: SIM905
_ALONE = (
    *("len", "getitem", "setitem", "delitem", "call", "enter", "aenter", "await", "aiter", "next"),
    *("anext", "index", "neg", "pos", "abs", "invert", "round", "bytes", "fspath", "getattr"),
    *("eq", "repr", *_OPERATORS, *(f"r{name}" for name in _OPERATORS)),
)
# Python falls back from one method to another, so a class that has any of these has the ability.
_ABILITIES = {
    **{f"__{name}__": (name,) for name in _ALONE},
    "__iter__": ("iter", "getitem"),
    "__contains__": ("contains", "iter", "getitem"),
    "__lt__": ("lt", "gt"),
    "__le__": ("le", "ge"),
    "__int__": ("int", "index"),
    "__float__": ("float", "index"),
    "__str__": ("str", "repr"),
}


@lru_cache(maxsize=1024)
def _abilities(cls: type) -> frozenset[str]:
    def has(name: str) -> bool:
        method = next((vars(b)[name] for b in cls.__mro__[:-1] if name in vars(b)), None)
        return method is not None

    found = {name for name, ways in _ABILITIES.items() if any(has(f"__{w}__") for w in ways)}
    return frozenset(found | ({"__hash__"} if cls.__hash__ is not None else set()))


def special_view(value: Any) -> dict[str, object]:
    cls: Any = type(value)
    truth: bool | None = True
    if hasattr(cls, "__bool__") or isinstance(value, Sized):
        try:
            truth = bool(value)
        except Exception:
            truth = None
    return {_METHODS: _abilities(cls), _TRUTH: truth}
