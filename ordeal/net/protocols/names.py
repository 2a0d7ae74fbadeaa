"""Takes the values out of a key or a path."""

import re
from functools import lru_cache

_SEGMENT = re.compile(r"[^:/{}|]+")
# Letters that could all be hex digits are more likely an id than a word.
_WORD = r"(?![a-f]{6,}(?![a-z]))(?:[A-Z]?[a-z]{1,15}(?:[A-Z][a-z]{2,15}){0,2})"
_WORDS = rf"[_.$-]*{_WORD}(?:[_.-]+{_WORD})*"
_NAME = re.compile(rf"{_WORDS}_*|v\d(?:\.\d)?|oauth2")
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_NAME_THEN_ID = re.compile(rf"({_WORDS}[_.-])(?:\d+|[0-9a-f]{{8,}}|{_UUID})")


@lru_cache(maxsize=1024)
def pattern_of(name: str) -> str:
    """Return a key or path with "?" for each segment that is not made of plain words."""
    return _SEGMENT.sub(_masked, name)


def _masked(match: re.Match[str]) -> str:
    segment = match[0]
    if len(segment) > 100:
        return "?"
    if _NAME.fullmatch(segment):
        return segment
    named = _NAME_THEN_ID.fullmatch(segment)
    return f"{named[1]}?" if named else "?"
