"""Laying out the lines of a `Diff` in columns, the same way in every format."""

from collections.abc import Iterator

from .document import Diff, Tone
from .limits import clip, head, left_out
from .visible import visible_line


def diff_rows(block: Diff, limit: int) -> Iterator[tuple[str, Tone]]:
    """Yield each line with its tone. The sign comes first, where a forge looks for it."""
    lines, hidden = head(block.lines, limit)
    digits = max((len(str(line.number)) for line in lines), default=0)
    room = max((len(line.mark.text) for line in lines), default=0)
    for line in lines:
        gutter = f"{line.sign} {line.number or '':>{digits}} {line.mark.text:<{room}}"
        yield visible_line(clip(f"{gutter} | {line.text.expandtabs(4)}")).rstrip(), line.mark.tone
    if hidden:
        yield left_out(hidden, "line"), "plain"
