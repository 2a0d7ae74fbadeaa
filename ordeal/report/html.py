"""A document as one offline page, or as a fragment for a notebook. Neither holds any script."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import chain, repeat
from pkgutil import get_data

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
    PageOnly,
    SideBySide,
    Table,
    Text,
    Timeline,
)
from .html_pair import mark_differences
from .html_text import escape_line, escape_lines, more
from .html_timeline import draw_timeline
from .limits import BRIEF, PAGE, Limits, as_text, clip_items, clip_lines, head
from .visible import visible

# A second line of defence: were any text to get through as markup, it could load and run nothing.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
_SIGNS = {"good": "&#10003;", "bad": "&#10005;", "warn": "!", "plain": "i"}
_LONGEST_BADGE = 20
_ROWS_IN_VIEW = 12
_CELLS_PER_ROW = 12  # A wider table shows fewer rows, since a browser's work goes by cells.
_COLUMNS_ON_A_PHONE = 2
_MOST_ROWS_AS_LIST = 500
_HEADINGS_WORTH_LINKS = range(4, 25)


def render_page(document: Document) -> str:
    """Return a whole HTML file that needs no network."""
    title = escape_line(f"{document.title}: {document.verdict}")
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n<style>\n{_styles()}</style>\n</head>\n"
        f'<body class="ordeal-report ordeal-page">\n<main>\n{_body(document, page=True)}\n</main>\n'
        "</body>\n</html>\n"
    )


def render_fragment(document: Document) -> str:
    """Return markup for someone else's page. It has no ids, and its styles reach only itself."""
    # The last two classes keep a notebook from typesetting text between dollar signs.
    return (
        '<div class="ordeal-report ordeal-fragment tex2jax_ignore mathjax_ignore">\n'
        f"<style>\n{_styles()}</style>\n{_body(document, page=False)}\n</div>"
    )


@cache
def _styles() -> str:
    return (get_data(__name__, "report.css") or b"").decode()


def _body(document: Document, *, page: bool) -> str:
    limits = PAGE if page else BRIEF
    parts, links = [], []
    for number, block in enumerate(_flatten(document.blocks)):
        if page and isinstance(block, Heading):
            links.append(f'<a href="#part-{number}">{escape_line(block.text)}</a>')
            parts.append(f'<h2 id="part-{number}">{escape_line(block.text)}</h2>')
        else:
            parts.append(_block(block, limits))
    if len(links) in _HEADINGS_WORTH_LINKS:
        parts.insert(0, f"<nav>{' '.join(links)}</nav>")
    header = (
        f'<header class="o-verdict o-{document.tone}">'
        f'<span class="o-sign" aria-hidden="true">{_SIGNS[document.tone]}</span><div>'
        f'<p class="o-title">{escape_line(document.title)}</p>'
        f"<h1>{escape_line(document.verdict)}</h1></div></header>"
    )
    return "\n".join([header, *parts])


def _flatten(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield from _flatten(block.blocks) if isinstance(block, PageOnly) else (block,)


def _block(block: Block, limits: Limits) -> str:
    match block:
        case Heading():
            return f"<h2>{escape_line(block.text)}</h2>"
        case Text():
            return _toned("p", block)
        case Items() if len(block.items) > limits.rows:
            return "".join(_block(part, limits) for part in clip_items(block, limits.rows))
        case Items():
            inner = "\n".join(_toned("li", item) for item in block.items)
            if block.numbered:
                digits = len(str(block.start + len(block.items)))
                return f'<ol start="{block.start:d}" style="--digits:{digits}">{inner}</ol>'
            return f"<ul>{inner}</ul>"
        case Facts():
            pairs, hidden = head(block.pairs, limits.rows)
            inner = "\n".join(
                f"<dt>{escape_line(name)}</dt><dd>{escape_lines(text)}</dd>" for name, text in pairs
            )
            return f"<dl>{inner}</dl>{more(hidden, 'row')}"
        case Code():
            lines = clip_lines(block.text, limits.lines).split("\n")
            return _figure(block.title, "\n".join(map(escape_lines, lines)))
        case SideBySide():
            sides = block.left, block.right
            marked = mark_differences(*(visible(clip_lines(s.text, limits.lines)) for s in sides))
            figures = "".join(map(_figure, (side.title for side in sides), marked))
            return f'<div class="o-pair">{figures}</div>'
        case Diff():
            rows = (
                escape_line(row)
                if tone == "plain"
                else f'<span class="o-line o-{tone}">{escape_line(row)}</span>'
                for row, tone in diff_rows(block, limits.lines)
            )
            return _figure(block.title, "\n".join(rows))
        case Table():
            return _table(block, limits)
        case Folded():
            inner = "\n".join(_block(part, limits) for part in _flatten(block.blocks))
            return f"<details><summary>{escape_line(block.title)}</summary>{inner}</details>"
        case Timeline():
            return draw_timeline(block)
    return ""


def _toned(tag: str, text: Text, attributes: str = "") -> str:
    tone = "" if text.tone == "plain" else f' class="o-{text.tone}"'
    return f"<{tag}{attributes}{tone}>{escape_lines(text.text)}</{tag}>"


def _figure(title: str, markup: str) -> str:
    caption = f"<figcaption>{escape_line(title)}</figcaption>" if title else ""
    return f'<figure>{caption}<pre tabindex="0"><code>{markup}</code></pre></figure>'


def _table(table: Table, limits: Limits) -> str:
    room = limits.rows * _CELLS_PER_ROW // max(len(table.columns), _CELLS_PER_ROW)
    shown, hidden = head(table.rows, room)
    if not shown:
        return more(hidden, "row")
    rows = [[as_text(cell) for cell in row] for row in shown]
    # Two or more columns of nothing but statuses and blanks make a grid, whose cells are filled.
    statuses = sum(
        any(map(_is_badge, column)) and all(_is_badge(c) or len(c.text) <= 3 for c in column)
        for column in zip(*rows, strict=False)
    )
    grid = statuses >= 2
    heads = "".join(f'<th scope="col">{escape_line(name)}</th>' for name in table.columns)
    # On a phone a wide table becomes a list, in which each cell is named by its column.
    wide = len(table.columns) > _COLUMNS_ON_A_PHONE and len(rows) <= _MOST_ROWS_AS_LIST
    names = [f' data-name="{escape_line(name)}"' if wide else "" for name in table.columns]
    body = "\n".join(
        f"<tr>{''.join(map(partial(_cell, grid), row, chain(names, repeat(''))))}</tr>"
        for row in rows
    )
    note = more(hidden, "row")
    if not hidden and len(rows) > _ROWS_IN_VIEW:  # Some browsers hide the scroll bar.
        note = f'<p class="o-note">{len(rows):,} rows</p>'
    return (
        f'<div class="o-table{" o-grid" * grid}{" o-wide" * wide}" tabindex="0">'
        f'<table style="--columns:{len(table.columns)}">'
        f"<thead><tr>{heads}</tr></thead><tbody>\n{body}\n</tbody></table></div>{note}"
    )


def _is_badge(cell: Text) -> bool:
    return cell.tone != "plain" and 0 < len(cell.text) <= _LONGEST_BADGE


def _cell(grid: bool, cell: Text, name: str) -> str:
    if not _is_badge(cell):
        return _toned("td", cell, name)
    text = escape_line(cell.text)
    if grid:
        return f'<td{name} class="o-status o-{cell.tone}">{text}</td>'
    return f'<td{name}><span class="o-status o-{cell.tone}">{text}</span></td>'
