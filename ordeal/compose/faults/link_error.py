"""HTTP calls are answered 503, and the upstream is not reached."""

from .fault import LinkFault


class LinkError(LinkFault):
    mode = "error"
    protocols = ("http",)
