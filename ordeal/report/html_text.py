"""The ways by which a document's text enters a page."""

from html import escape

from .limits import clip, left_out
from .visible import visible, visible_line


def escape_line(text: str) -> str:
    """Return markup for one line, fit for an attribute too."""
    return escape(visible_line(clip(text)))


def escape_lines(text: str) -> str:
    return escape(visible(clip(text)))


def more(hidden: int, noun: str) -> str:
    return f'<p class="o-note">{left_out(hidden, noun)}</p>' if hidden else ""
