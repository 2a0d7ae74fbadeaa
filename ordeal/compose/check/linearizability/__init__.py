"""Whether one order of a history's operations explains every result. No I/O."""

from .checker import linearizable
from .history import Model, Op
from .result import LinearizabilityResult

__all__ = ["LinearizabilityResult", "Model", "Op", "linearizable"]
