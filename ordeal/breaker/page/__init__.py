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
    report: Document,
    outages: Sequence[Outage] = (),
    fixes: Sequence[BreakerConfig] = (),
) -> str:
    """Return the page, opened at `gate`, with `outages` and `fixes` among its choices."""
    script = _asset("page.js")
    data = json.dumps(page_data(gate, outages, fixes), separators=(",", ":"), allow_nan=False)
    return Template(_asset("page.html")).substitute(
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        styles=_asset("page.css"),
        report=render_fragment(report),
        data=data.replace("<", "\\u003c"),
        script=script,
    )


def in_frame(page: str) -> str:
    """Wrap the page for a notebook, so that neither one's script or styles can reach the other."""
    return (
        '<iframe title="Circuit breaker gate" sandbox="allow-scripts" '
        f'style="width:100%;height:960px;border:0" srcdoc="{escape(page)}"></iframe>'
    )
