"""The report formats by name. Each renderer is loaded only when it is asked for."""

from importlib import import_module
from pathlib import Path
from typing import Literal

from ..core.errors import ConfigError, did_you_mean
from ..core.files import StrPath, write_atomic
from .document import Document

Format = Literal["text", "markdown", "html", "junit"]

_RENDERERS = {
    "text": "render_text",
    "markdown": "render_markdown",
    "html": "render_page",
    "junit": "render_junit",
}
_SUFFIXES: dict[str, Format] = {
    ".txt": "text",
    ".md": "markdown",
    ".html": "html",
    ".xml": "junit",
}


def render(document: Document, format: Format) -> str:
    """Return the content of a report file."""
    if format not in _RENDERERS:
        raise ConfigError(f"{format!r} is not a report format. {did_you_mean(format, _RENDERERS)}")
    text: str = getattr(import_module(f".{format}", __package__), _RENDERERS[format])(document)
    return text.removesuffix("\n") + "\n"


def write_report(document: Document, path: StrPath, format: Format | None = None) -> Path:
    """Write a report atomically. With no `format`, the file's suffix names it."""
    format = format or _SUFFIXES.get(Path(path).suffix.lower())
    if format is None:
        raise ConfigError(f"{path}: pass format=, or end the name in {', '.join(_SUFFIXES)}.")
    return write_atomic(path, render(document, format))
