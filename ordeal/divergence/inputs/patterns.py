"""Text that matches a regular expression, as the starting point for near misses."""

import re
import string
import warnings
from functools import lru_cache
from importlib import import_module
from typing import Any

from .shape import Dice

_CLASSES = {
    "DIGIT": string.digits,
    "NOT_DIGIT": "aZ -_.",
    "SPACE": "   \t\n",
    "NOT_SPACE": "abZ09-_./",
    "WORD": "abcxyzABZ0189_",
    "NOT_WORD": " -.,/@",
}
_ANY = "abcxyzABZ0129 -_.,/:@"


@lru_cache(maxsize=512)
def _parsed(pattern: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return import_module("re._parser").parse(pattern)
    except (re.error, RecursionError, OverflowError):
        return ()


def matching(pattern: str, dice: Dice) -> str:
    """Return text that most likely matches. Now and then a repeat is off by one, on purpose."""
    return _expand(_parsed(pattern), dice, {})[:500]


def _expand(parts: Any, dice: Dice, groups: dict[int, str]) -> str:
    return "".join(_one(op.name, value, dice, groups) for op, value in parts)


def _one(op: str, value: Any, dice: Dice, groups: dict[int, str]) -> str:
    if op == "LITERAL":
        return _character(value)
    if op in ("ANY", "NOT_LITERAL"):
        return str(dice.pick(_ANY.replace(chr(value), "") if op == "NOT_LITERAL" else _ANY))
    if op == "RANGE":
        return _character(dice.pick((*value, dice.between(*value), dice.between(*value))))
    if op == "CATEGORY":
        return str(dice.pick(_CLASSES.get(value.name.removeprefix("CATEGORY_"), _ANY)))
    if op == "IN":
        if value[0][0].name == "NEGATE":
            banned = {chr(code) for kind, code in value if kind.name == "LITERAL"}
            return str(dice.pick([c for c in _ANY if c not in banned] or "~"))
        return _expand([dice.pick(value)], dice, groups)
    if op == "BRANCH":
        return _expand(dice.pick(value[1]), dice, groups)
    if op == "SUBPATTERN":
        groups[value[0]] = _expand(value[3], dice, groups)
        return groups[value[0]]
    if op == "ATOMIC_GROUP":
        return _expand(value, dice, groups)
    if op == "GROUPREF":
        return groups.get(value, "")
    if op.endswith("_REPEAT"):
        low, high, body = value
        count = dice.pick((low, high if high < 300 else low + 3, min(low + 1, high)))
        count = dice.pick((count, dice.between(low, min(high, low + 3))))
        count += dice.pick((1, -1)) if dice.random() < 0.03 else 0
        pieces: list[str] = []
        size = 0
        while len(pieces) < count and size < 500:
            pieces.append(_expand(body, dice, groups))
            size += len(pieces[-1]) or 1
        return "".join(pieces)
    return ""  # Anchors and lookarounds.


def _character(code: int) -> str:
    return "?" if 0xD800 <= code <= 0xDFFF else chr(code)
