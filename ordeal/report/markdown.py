"""A document as GitHub-flavoured Markdown, for a pull request or a job summary."""

import re
from collections.abc import Iterator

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
)
from .limits import BRIEF, as_text, clip, clip_items, clip_lines, head, left_out
from .visible import visible, visible_line

# Forges make links, mentions and emoji of these even after a backslash, but not inside code.
_LIVE = re.compile(r"://|www\.|@\w|#\d|:[a-z+][\w+-]*:", re.IGNORECASE)
_WORD = re.compile(r"([^\s`|\\]+)")
_MARKUP = re.compile(r"[\\`*\[\]<>&|#~$]|(?<![^\W_])_|_(?![^\W_])")
_OPENS_BLOCK = re.compile(r"^(\d+(?=[.)](?:\s|$))|(?=[-+=]))")


def render_markdown(document: Document) -> str:
    """Return the report, headed by its verdict."""
    parts = [f"## {_inline(visible_line(document.verdict))}", _inline(document.title)]
    for block in document.blocks:
        parts += _block(block)
    return "\n\n".join(filter(None, parts)) + "\n"


def _block(block: Block) -> Iterator[str]:
    match block:
        case Heading():
            yield f"### {_inline(visible_line(block.text))}"
        case Text():
            yield _toned(block)
        case Items() if len(block.items) > BRIEF.rows:
            for part in clip_items(block, BRIEF.rows):
                yield from _block(part)
        case Items():
            yield "\n".join(
                f"{f'{number}.' if block.numbered else '-'} {_toned(item)}"
                for number, item in enumerate(block.items, block.start)
            )
        case Facts():
            pairs, hidden = head(block.pairs, BRIEF.rows)
            # Another bullet than that of Items, or neighbouring lists would run together.
            yield "\n".join(f"* **{_inline(f'{name}:')}** {_inline(text)}" for name, text in pairs)
            yield from _more(hidden)
        case Code():
            yield _strong(block.title)
            yield _fenced(visible(clip_lines(block.text, BRIEF.lines)), "text")
        case Diff():
            yield _strong(block.title)
            yield _fenced("\n".join(row for row, _ in diff_rows(block, BRIEF.lines)), "diff")
        case SideBySide():
            yield from _block(block.left)
            yield from _block(block.right)
        case Folded():
            # The blank lines around the title keep it Markdown, and so escaped like the rest.
            yield from ("<details><summary>", _inline(block.title), "</summary>")
            for inner in block.blocks:
                yield from _block(inner)
            yield "</details>"
        case Table():
            rows, hidden = head(block.rows, BRIEF.rows, block.brief)
            if rows:
                lines = [map(_inline, block.columns), ["---"] * len(block.columns)]
                lines += [(_toned(as_text(cell)) for cell in row) for row in rows]
                yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
            yield from _more(hidden)


def _fenced(text: str, language: str) -> str:
    fence = "`" * (max(map(len, re.findall("``+", text)), default=2) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def _more(hidden: int) -> Iterator[str]:
    if hidden:
        yield left_out(hidden, "row")


def _toned(text: Text) -> str:
    return _strong(text.text) if text.tone == "bad" else _inline(text.text)


def _strong(text: str) -> str:
    inline = _inline(text)
    return f"**{inline}**" if inline else ""


def _inline(text: str) -> str:
    words = _WORD.split(visible(clip(text)).strip())
    escaped = "".join(
        f"`{word}`" if _LIVE.search(word) else _MARKUP.sub(r"\\\g<0>", word) for word in words
    )
    return _OPENS_BLOCK.sub(r"\1\\", escaped, count=1).replace("\n", "<br>")
