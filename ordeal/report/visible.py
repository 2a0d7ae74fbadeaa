"""Text from a service or from compared code must not steer whatever shows it."""

import re

_HIDDEN = re.compile(
    "["
    r"\x00-\x08\x0b-\x1f\x7f-\x9f"  # Controls, with which every terminal escape begins.
    r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u206f"  # These reorder the text around them.
    r"\u200b\u2060-\u2064\ufeff\U000e0000-\U000e007f"  # These have no width.
    r"\u2028\u2029"  # Some viewers break the line here.
    r"\ud800-\udfff\ufffe\uffff"  # UTF-8 or XML cannot hold these.
    "]"
)


def visible(text: str) -> str:
    """Spell out hidden characters as Python would, keeping only line breaks and tabs."""
    if text.isprintable():
        return text
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def visible_line(text: str) -> str:
    """Spell out line breaks and tabs too, for a place that holds one line."""
    if text.isprintable():
        return text
    return visible(text.replace("\n", r"\n").replace("\t", r"\t"))
