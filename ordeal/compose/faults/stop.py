"""SIGTERM, with requests while the service is down or, for a restart, with none."""

from .fault import ServiceFault


class Stop(ServiceFault):
    how = "stop"
    replaces = True
    graceful = True


class Restart(Stop):
    window = False
