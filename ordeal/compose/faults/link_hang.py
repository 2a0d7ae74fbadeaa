"""Nothing moves until the fault ends."""

from .fault import LinkFault


class LinkHang(LinkFault):
    mode = "hang"
    hangs = True
