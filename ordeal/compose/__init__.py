"""Start an app, use it like a client, break it, and check that it recovers."""

from ..net.response import Response
from .check.coverage import Cell, Recovery
from .check.linearizability import LinearizabilityResult, Model, Op, linearizable
from .check.outages import Outage
from .config import Accepted, ComposeConfig
from .history.actions import Action, Check, Hold, Inject, Release, Restore, Send, Start
from .history.failure import Failure
from .history.trace import Trace
from .replay import Replayer
from .results.mutants import Mutant, Mutations
from .results.types import Attempt, ExploreResult, Found, ReplayResult
from .runner import ComposeRunner
from .topology import (
    Executed,
    Executes,
    Link,
    Probes,
    Process,
    StackFacts,
    StackPool,
    TimedLogs,
    Topology,
    Unit,
    UnitState,
)
from .workload.request import Pattern, Request, Upload
from .workload.session import Session

__all__ = [
    "Accepted",
    "Action",
    "Attempt",
    "Cell",
    "Check",
    "ComposeConfig",
    "ComposeRunner",
    "Executed",
    "Executes",
    "ExploreResult",
    "Failure",
    "Found",
    "Hold",
    "Inject",
    "LinearizabilityResult",
    "Link",
    "Model",
    "Mutant",
    "Mutations",
    "Op",
    "Outage",
    "Pattern",
    "Probes",
    "Process",
    "Recovery",
    "Release",
    "ReplayResult",
    "Replayer",
    "Request",
    "Response",
    "Restore",
    "Send",
    "Session",
    "StackFacts",
    "StackPool",
    "Start",
    "TimedLogs",
    "Topology",
    "Trace",
    "Unit",
    "UnitState",
    "Upload",
    "linearizable",
]
