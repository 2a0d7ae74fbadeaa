"""Putting the page together, as one file."""

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from html import escape
from pkgutil import get_data
from string import Template

from ...report.document import Block, Document
from ...report.html import render_fragment


def _asset(name: str) -> str:
    # A browser hashes a script after turning its line ends into LF, whatever Git checked out.
    return (get_data(__name__, name) or b"").decode().replace("\r\n", "\n")


def _part(blocks: Sequence[Block]) -> str:
    """Return blocks as markup. The script takes their banner away, since the page has its own."""
    return render_fragment(Document("", "", "plain", tuple(blocks))) if blocks else ""


def render(
    data: Mapping[str, object], static: Document, given: Sequence[Block], notes: Sequence[Block]
) -> str:
    """Return the page.

    Args:
        static: What a browser without scripts shows.
        given: Holds only for the given settings.
        notes: Holds for all.
    """
    script = _asset("verdict.js") + _asset("page.js")
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return Template(_asset("page.html")).substitute(
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        styles=_asset("page.css"),
        static=render_fragment(static),
        given=_part(given),
        notes=_part(notes),
        data=text.replace("<", "\\u003c"),
        script=script,
    )


def in_frame(page: str) -> str:
    """Wrap the page for a notebook, so that neither one's script or styles can reach the other."""
    return (
        '<iframe title="Circuit breaker gate" sandbox="allow-scripts" '
        f'style="width:100%;height:960px;border:0" srcdoc="{escape(page)}"></iframe>'
    )
