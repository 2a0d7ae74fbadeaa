"""Compared code may change only its private folders, and reach no other process or address.

`policy` is that rule. Python's audit hooks apply it in every process, and in a worker on Linux the
kernel applies it too. It guards against accidents, not against code that sets out to escape.
"""

from .boundary import Boundary, confine, current, enclosed, learn
from .terms import Acts, Allow, Enforcement, Folders, Refusal, Refused

__all__ = [
    "Acts",
    "Allow",
    "Boundary",
    "Enforcement",
    "Folders",
    "Refusal",
    "Refused",
    "confine",
    "current",
    "enclosed",
    "learn",
]
