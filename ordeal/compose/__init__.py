"""Start an app, use it like a client, break it, and check that it recovers."""

from ..net.http import Response
from .actions import Action, Inject, Restore, Send, Start
from .config import ComposeConfig
from .coverage import Cell, Recovery
from .failure import Failure
from .mutations import Mutant, Mutations
from .replay import Replayer
from .request import Request
from .results import Attempt, ExploreResult, ReplayResult
from .runner import ComposeRunner
from .topology import Link, Process, StackFacts, Topology, Unit, UnitState
from .trace import Trace

__all__ = [
    "Action",
    "Attempt",
    "Cell",
    "ComposeConfig",
    "ComposeRunner",
    "ExploreResult",
    "Failure",
    "Inject",
    "Link",
    "Mutant",
    "Mutations",
    "Process",
    "Recovery",
    "ReplayResult",
    "Replayer",
    "Request",
    "Response",
    "Restore",
    "Send",
    "StackFacts",
    "Start",
    "Topology",
    "Trace",
    "Unit",
    "UnitState",
]
