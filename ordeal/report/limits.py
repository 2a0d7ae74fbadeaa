"""How much of a large document is shown. Whatever is left out is counted, in the report itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from .document import Items, Text
from .words import count

T = TypeVar("T")

MAX_CHARACTERS = 10_000


@dataclass(frozen=True, slots=True)
class Limits:
    """The most rows of a table or list, and lines of code, that one block shows."""

    rows: int
    lines: int


BRIEF = Limits(rows=1_000, lines=1_000)
PAGE = Limits(rows=5_000, lines=5_000)


def head(rows: Sequence[T], limit: int, brief: int | None = None) -> tuple[Sequence[T], int]:
    """Return the rows to show, and the number of the rest."""
    shown = rows[: limit if brief is None else min(limit, brief)]
    return shown, len(rows) - len(shown)


def left_out(number: int, noun: str) -> str:
    return f"... {count(number, f'more {noun}')} not shown"


def clip(text: str) -> str:
    """Cut the middle out of a very long string."""
    if len(text) <= MAX_CHARACTERS:
        return text
    half = MAX_CHARACTERS // 2
    return f"{text[:half]} [{left_out(len(text) - 2 * half, 'character')}] {text[-half:]}"


def clip_lines(text: str, limit: int) -> str:
    """Cut the middle out of long output: a log says most at its start and at its end."""
    lines = text.rstrip("\r\n").split("\n")
    if len(lines) > limit:
        half = limit // 2
        lines[half:-half] = [f"[{left_out(len(lines) - 2 * half, 'line')}]"]
    return "\n".join(map(clip, lines))


def clip_items(block: Items, limit: int) -> tuple[Items, Text, Items]:
    """Cut the middle out of a list of more than `limit` items: a story's point is its end."""
    half, size = limit // 2, len(block.items)
    return (
        Items(block.items[:half], block.numbered, block.start),
        Text(left_out(size - 2 * half, "item")),
        Items(block.items[-half:], block.numbered, block.start + size - half),
    )


def as_text(cell: str | Text) -> Text:
    return cell if isinstance(cell, Text) else Text(cell)
