"""Does a circuit breaker's release gate tell the truth?

`machine` is the breaker and `simulation` feeds it traffic. Every view, from the gate to the page,
is computed from those two.
"""

from .advice import Fix, MissingDrill, Search, SettingChange
from .causes import Cause
from .events import CallEvent
from .gate import Gate
from .limits import Check, Limits
from .live_result import LiveCall, LiveRun
from .matrix import BlindSpots
from .model import BreakerModel
from .plan import BreakerPlan
from .review import Review
from .run import Run
from .service import Service
from .settings import BreakerConfig, Outage, Traffic

__all__ = [
    "BlindSpots",
    "BreakerConfig",
    "BreakerModel",
    "BreakerPlan",
    "CallEvent",
    "Cause",
    "Check",
    "Fix",
    "Gate",
    "Limits",
    "LiveCall",
    "LiveRun",
    "MissingDrill",
    "Outage",
    "Review",
    "Run",
    "Search",
    "Service",
    "SettingChange",
    "Traffic",
]
