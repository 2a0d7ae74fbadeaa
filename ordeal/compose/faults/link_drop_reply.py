"""The upstream acts, and the caller is hung up on."""

from .fault import LinkFault


class LinkDropReply(LinkFault):
    mode = "drop_reply"
    drops_replies = True
