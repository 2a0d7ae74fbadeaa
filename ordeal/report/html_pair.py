"""Marking where two texts differ, for showing them side by side."""

import re
from difflib import SequenceMatcher
from html import escape
from itertools import takewhile

_TOKEN = re.compile(r"\w+|\W")
_MOST_MATCHED = 400  # Matching is far from linear, so a longer stretch is marked as a whole.
_LEAST_ALIKE = 0.5  # Below this, what two stretches share is chance, and marks would be noise.


def mark_differences(left: str, right: str) -> tuple[str, str]:
    """Return both texts as markup, with the parts that the other lacks in `<mark>`."""
    a, b = _TOKEN.findall(left), _TOKEN.findall(right)
    start = _shared(a, b)
    end = _shared(a[start:][::-1], b[start:][::-1])
    middle_a, middle_b = a[start : len(a) - end], b[start : len(b) - end]
    parts = [(True, middle_a, middle_b)]
    if max(len(middle_a), len(middle_b)) <= _MOST_MATCHED:
        matcher = SequenceMatcher(None, middle_a, middle_b, autojunk=False)
        if matcher.ratio() >= _LEAST_ALIKE:
            parts = [
                (change != "equal", middle_a[i:j], middle_b[k:m])
                for change, i, j, k, m in matcher.get_opcodes()
            ]
    before, after = _markup(False, a[:start]), _markup(False, a[len(a) - end :])
    return (
        before + "".join(_markup(differs, tokens) for differs, tokens, _ in parts) + after,
        before + "".join(_markup(differs, tokens) for differs, _, tokens in parts) + after,
    )


def _shared(a: list[str], b: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, a, b)))


def _markup(differs: bool, tokens: list[str]) -> str:
    text = escape("".join(tokens))
    return f"<mark>{text}</mark>" if differs and text else text
