"""A document as plain text, for a terminal, a log or an assertion message."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from unicodedata import combining, east_asian_width

from .diff import diff_rows
from .document import (
    Block,
    Code,
    Diff,
    Document,
    Facts,
    Folded,
    Heading,
    Items,
    SideBySide,
    Table,
    Text,
    Tone,
)
from .limits import BRIEF, as_text, clip, clip_items, clip_lines, head, left_out
from .visible import visible, visible_line

_COLOURS: dict[Tone, str] = {"good": "32", "bad": "31", "warn": "33", "plain": ""}
_BOLD, _DIM = "1", "2"
_WIDEST_COLUMN = 60  # A longer cell overflows, rather than push every other row aside.
_UNWRAPPED_PAIR = 100


def render_text(document: Document, *, colour: bool = False, width: int | None = None) -> str:
    """Return the report with its verdict on the first line, and no final line break.

    Args:
        colour: Mark tones and headings with terminal colours.
        width: Wrap prose at this many columns. None leaves each paragraph on one line.
    """
    pen = _Pen(colour, width)
    style = f"{_BOLD};{_COLOURS[document.tone]}".rstrip(";")
    lines = [pen.paint(visible_line(clip(document.verdict)), style)]
    after_heading = False
    for block in document.blocks:
        if drawn := list(pen.block(block)):
            lines += drawn if after_heading else ["", *drawn]
            after_heading = isinstance(block, Heading)
    return "\n".join(lines)


@dataclass(frozen=True, slots=True)
class _Pen:
    colour: bool
    width: int | None

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.colour and style and text else text

    def block(self, block: Block) -> Iterator[str]:
        match block:
            case Heading():
                yield self.paint(visible_line(clip(block.text)), _BOLD)
            case Text():
                yield from self.prose(block)
            case Items() if len(block.items) > BRIEF.rows:
                for part in clip_items(block, BRIEF.rows):
                    yield from self.block(part)
            case Items():
                yield from self.items(block)
            case Facts():
                yield from self.facts(block)
            case Code():
                if block.title:
                    yield self.paint(visible_line(clip(block.title)), _DIM)
                yield from (f"    {line}".rstrip() for line in self.code(block))
            case SideBySide():
                yield from self.side_by_side(block)
            case Diff():
                yield self.paint(visible_line(clip(block.title)), _DIM)
                for row, tone in diff_rows(block, BRIEF.lines):
                    yield "  " + self.paint(row, _COLOURS[tone])
            case Folded():
                yield from self.prose(Text(block.title))
            case Table():
                yield from self.table(block)

    def prose(self, text: Text, lead: str = "") -> Iterator[str]:
        hang = " " * _columns(lead)
        for number, line in enumerate(visible(clip(text.text)).split("\n")):
            # Later lines are always indented, so that quoted text cannot pose as a verdict.
            indent = (hang or "  ") if number else lead
            for part in self.wrap(line, len(indent)):
                yield (indent + self.paint(part, _COLOURS[text.tone])).rstrip()
                indent = " " * _columns(indent)

    def wrap(self, line: str, used: int) -> list[str]:
        if self.width is None or used + len(line) <= self.width:
            return [line]
        import textwrap

        # Paths, ids and flags stay whole, so that they can be copied.
        room = max(self.width - used, 20)
        return textwrap.wrap(line, room, break_long_words=False, break_on_hyphens=False) or [""]

    def items(self, block: Items) -> Iterator[str]:
        digits = len(str(block.start + len(block.items) - 1))
        for number, item in enumerate(block.items, block.start):
            yield from self.prose(item, f"  {number:>{digits}}. " if block.numbered else "  - ")

    def facts(self, block: Facts) -> Iterator[str]:
        pairs, hidden = head(block.pairs, BRIEF.rows)
        labels = [visible_line(clip(label)) + ":" for label, _ in pairs]
        room = _room(labels)
        for label, (_, value) in zip(labels, pairs, strict=True):
            yield from self.prose(Text(value), f"  {_pad(label, room)} ")
        yield from self.more(hidden)

    def code(self, block: Code) -> list[str]:
        return visible(clip_lines(block.text, BRIEF.lines)).expandtabs().split("\n")

    def side_by_side(self, block: SideBySide) -> Iterator[str]:
        left, right = (
            [visible_line(clip(side.title)), *self.code(side)] for side in (block.left, block.right)
        )
        room = max(map(_columns, left))
        if room + max(map(_columns, right)) + 7 > (self.width or _UNWRAPPED_PAIR):
            yield from self.block(block.left)
            yield from self.block(block.right)
            return
        rows = [
            f"    {_pad(one, room)} | {other}".rstrip()
            for one, other in zip_longest(left, right, fillvalue="")
        ]
        if block.left.title or block.right.title:
            yield self.paint(rows[0], _DIM)
        yield from rows[1:]

    def table(self, block: Table) -> Iterator[str]:
        rows, hidden = head(block.rows, BRIEF.rows, block.brief)
        grid = [[(visible_line(clip(name)), _DIM) for name in block.columns]] + [
            [(visible_line(clip(cell.text)), _COLOURS[cell.tone]) for cell in map(as_text, row)]
            for row in rows
        ]
        rooms = [
            _room([text for text, _ in column]) for column in zip_longest(*grid, fillvalue=("", ""))
        ]
        for row in grid if rows else ():
            cells = (
                self.paint(text, style) + " " * (room - _columns(text))
                for (text, style), room in zip(row, rooms, strict=False)
            )
            yield f"  {'  '.join(cells)}".rstrip()
        yield from self.more(hidden)

    def more(self, hidden: int) -> Iterator[str]:
        if hidden:
            yield "  " + self.paint(left_out(hidden, "row"), _DIM)


def _columns(text: str) -> int:
    """Count the terminal cells that a line takes."""
    if text.isascii():
        return len(text)
    return sum(0 if combining(c) else 2 if east_asian_width(c) in "WF" else 1 for c in text)


def _room(cells: list[str]) -> int:
    return max((size for size in map(_columns, cells) if size <= _WIDEST_COLUMN), default=0)


def _pad(text: str, room: int) -> str:
    return text + " " * (room - _columns(text))
