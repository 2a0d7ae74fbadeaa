"""Evidence that services recover, rewrites match and circuit breakers protect.

Names load on first use, so that importing the package costs next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"

if TYPE_CHECKING:
    from .breaker import BreakerConfig, BreakerModel, Outage, Traffic
    from .compose import ComposeConfig, ComposeRunner, Failure, Replayer, Request, Trace
    from .compose.scaffold import init
    from .core.errors import ConfigError, HarnessError, OrdealError
    from .core.events import Event
    from .divergence import DivergenceDiff, SideEffect, Witness, diff
    from .evidence import load_report
    from .guard import explore, promote, verify

__all__ = [
    "BreakerConfig",
    "BreakerModel",
    "ComposeConfig",
    "ComposeRunner",
    "ConfigError",
    "DivergenceDiff",
    "Event",
    "Failure",
    "HarnessError",
    "OrdealError",
    "Outage",
    "Replayer",
    "Request",
    "SideEffect",
    "Trace",
    "Traffic",
    "Witness",
    "diff",
    "explore",
    "init",
    "load_report",
    "promote",
    "verify",
]

_HOMES = {
    ".breaker": ("BreakerConfig", "BreakerModel", "Outage", "Traffic"),
    ".compose": ("ComposeConfig", "ComposeRunner", "Failure", "Replayer", "Request", "Trace"),
    ".compose.scaffold": ("init",),
    ".core.errors": ("ConfigError", "HarnessError", "OrdealError"),
    ".core.events": ("Event",),
    ".divergence": ("DivergenceDiff", "SideEffect", "Witness", "diff"),
    ".evidence": ("load_report",),
    ".guard": ("explore", "promote", "verify"),
}

if not TYPE_CHECKING:  # Hidden, so that a type checker still catches a misspelt name.

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                value = globals()[name] = getattr(import_module(home, __name__), name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
