"""Connections are reset, and the upstream is not reached."""

from .fault import LinkFault


class LinkReset(LinkFault):
    mode = "reset"
