"""Finds the calls in a connection's bytes, and the start of each one's reply. No I/O.

The readers only listen: what they fail to understand is still passed on. They are our own because
holding a call needs its offset in the stream, which the parsers of clients and servers do not give.
"""

from .dialect import Meaning, Protocol, Request
from .opaque import Habits
from .tap import Tap

__all__ = ["Habits", "Meaning", "Protocol", "Request", "Tap"]
