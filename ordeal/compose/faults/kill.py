"""SIGKILL, and then a new start with the same files."""

from .fault import ServiceFault


class Kill(ServiceFault):
    how = "kill"
    replaces = True
    sudden = True
