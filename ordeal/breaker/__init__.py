"""Does a circuit breaker's release gate tell the truth?

`simulate.machine` is the breaker. Every view, from the gate to the page, is computed from it.
"""

from .config.breaker import BreakerConfig
from .config.origin import Origin
from .config.outage import Outage
from .config.traffic import Traffic
from .gate.gate import Gate
from .gate.limits import Check, Limits
from .gate.matrix import BlindSpots
from .live.result import LiveCall, LiveRun
from .live.service import Service
from .model import BreakerModel
from .plan import BreakerPlan, review_file
from .review import Review
from .search.advice import Fix, MissingDrill, Search, SettingChange
from .simulate.blips import Blip
from .simulate.causes import Cause
from .simulate.events import CallEvent
from .simulate.run import Run
from .survey import Survey

__all__ = [
    "BlindSpots",
    "Blip",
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
    "Origin",
    "Outage",
    "Review",
    "Run",
    "Search",
    "Service",
    "SettingChange",
    "Survey",
    "Traffic",
    "review_file",
]
