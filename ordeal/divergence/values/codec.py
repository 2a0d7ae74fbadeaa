"""Terms as strict JSON. What JSON can say is said plainly; the rest carries a `$` tag.

Decoding gives terms back, and imports and calls nothing.
"""

import math
import re
from typing import Any, TypeAlias

from ...core.errors import ConfigError
from .terms import Term, mapping, tag_of

Json: TypeAlias = "bool | int | float | str | list[Json] | dict[str, Json] | None"

_SURROGATE = re.compile("[\ud800-\udfff]")
_SAFE_INT = 2**53  # Readers that hold numbers as doubles would round anything larger.
# For each tag, how many items it holds; None is any number.
_ARITY: dict[str, int | None] = {
    **dict.fromkeys(("list", "tuple", "set", "frozenset", "dict", "call", "step", "object")),
    "standin": None,
    **dict.fromkeys(("name", "live", "lambda", "omitted", "note", "opaque"), 0),
    **dict.fromkeys(("kw", "star", "stars", "shared", "error"), 1),
    **dict.fromkeys(("then", "iterator", "array"), 2),
    "restore": 4,
}


def encode(term: Term) -> Json:
    kind = type(term)
    if kind is int and abs(term) > _SAFE_INT:
        return {"$int": hex(term) if term.bit_length() > 4000 else str(term)}
    if kind is float and not math.isfinite(term):
        return {"$float": repr(term)}
    if kind is str and _SURROGATE.search(term):
        return {"$str": [ord(character) for character in term]}
    if kind is bytes:
        return {"$bytes": term.hex()}
    if kind is not tuple:
        return term  # type: ignore[no-any-return]
    tag, head, items = term
    if tag == "list":
        return [encode(item) for item in items]
    if tag == "dict" and _has_plain_keys(items):
        return {key: encode(value) for _, _, (key, value) in items}
    if tag == "dict":
        return {"$dict": [[encode(key), encode(value)] for _, _, (key, value) in items]}
    tagged: dict[str, Json] = {f"${tag}": [encode(item) for item in items]}
    return {**tagged, "of": encode(head)} if head else tagged


def _has_plain_keys(pairs: tuple[Term, ...]) -> bool:
    keys = [pair[2][0] for pair in pairs]
    plain = all(type(k) is str and k[:1] != "$" and not _SURROGATE.search(k) for k in keys)
    # A formatter may sort an object's keys, and the order of a dict can be the whole witness.
    return plain and keys == sorted(keys)


def decode(data: object, where: str) -> Term:
    """Return the term that `encode` made this from. `where` names it in an error."""
    try:
        return _decode(data)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ConfigError(f"{where}: not a value that ordeal wrote: {error}") from None


def _decode(data: Any) -> Term:
    if isinstance(data, list):
        return ("list", "", tuple(map(_decode, data)))
    if not isinstance(data, dict):
        return data
    tags = [key for key in data if key.startswith("$")]
    if not tags:
        return mapping((key, _decode(value)) for key, value in sorted(data.items()))
    tag, body, head = tags[0][1:], data[tags[0]], _decode(data.get("of", ""))
    if set(data) - {tags[0], "of"} or type(head) is not str:
        raise ValueError(f"unexpected keys beside {tags[0]!r}")
    if tag in ("int", "float", "bytes") and isinstance(body, str):
        return (
            int(body, 0) if tag == "int" else float(body) if tag == "float" else bytes.fromhex(body)
        )
    if not isinstance(body, list):
        raise ValueError(f"{tags[0]!r} must hold a list")
    if tag == "str":
        return "".join(map(chr, body))
    if tag == "dict":
        return mapping((_decode(key), _decode(value)) for key, value in body)
    if tag not in _ARITY or _ARITY[tag] not in (None, len(body)):
        raise ValueError(f"{tags[0]!r} with {len(body)} items is not known")
    items = tuple(map(_decode, body))
    if tag in ("then", "iterator") and tag_of(items[tag == "then"]) != "list":
        raise ValueError(f"{tags[0]!r} lacks its list")
    inner = {"then": ("step", items[1][2] if tag == "then" else ())}
    inner["object"] = inner["standin"] = ("kw", items)
    if tag in inner and any(tag_of(item) != inner[tag][0] for item in inner[tag][1]):
        raise ValueError(f"{tags[0]!r} holds something other than ${inner[tag][0]}")
    return (tag, head, items)
