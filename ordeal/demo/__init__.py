"""A small shop with a real recovery bug, and the whole loop run on it."""

from .result import DemoResult
from .story import run_demo

__all__ = ["DemoResult", "run_demo"]
