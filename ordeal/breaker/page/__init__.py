"""The interactive page. Python computes every run that the controls can select; the script only
looks one up and plays it."""

import base64
import hashlib
import json
from collections.abc import Sequence
from html import escape
from pkgutil import get_data
from string import Template

from ...report.document import Document
from ...report.html import render_fragment
from ..gate import Gate
from ..settings import BreakerConfig, Outage
from .data import page_data


def _asset(name: str) -> str:
    # A browser hashes a script after turning its line ends into LF, whatever Git checked out.
    return (get_data(__name__, name) or b"").decode().replace("\r\n", "\n")


def render(
    gate: Gate,
    more: Document | None = None,
    outages: Sequence[Outage] = (),
    fixes: Sequence[BreakerConfig] = (),
) -> str:
    """Return the page, opened at `gate`, with `outages` and `fixes` among its choices.

    The report `more` goes below the player, unless it has another verdict, which must lead.
    """
    extra = render_fragment(more) if more else ""
    leads = more is not None and more.verdict != gate.headline
    script = _asset("page.js")
    data = json.dumps(page_data(gate, outages, fixes), separators=(",", ":"), allow_nan=False)
    return Template(_asset("page.html")).substitute(
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        styles=_asset("page.css"),
        before=extra if leads else "",
        gate=render_fragment(gate.document()),
        after="" if leads else extra,
        data=data.replace("<", "\\u003c"),
        script=script,
    )


def in_frame(page: str) -> str:
    """Wrap the page for a notebook, so that neither one's script or styles can reach the other."""
    return (
        '<iframe title="Circuit breaker gate" sandbox="allow-scripts" '
        f'style="width:100%;height:960px;border:0" srcdoc="{escape(page)}"></iframe>'
    )
