"""A service that comes back at another address, as after a redeploy."""

from .fault import ServiceFault


class Readdress(ServiceFault):
    how = "readdress"
    replaces = True
    window = False
