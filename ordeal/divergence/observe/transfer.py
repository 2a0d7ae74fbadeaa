"""Carrying a result itself to a custom comparator, which may be in another process."""

import io
import pickle
from typing import Any

from ..values.names import Names


def ship(value: object, names: Names) -> bytes:
    """Pickle a value so that the other process makes it from its own classes."""

    class ByLabel(pickle.Pickler):
        def persistent_id(self, obj: object) -> str | None:
            own = isinstance(obj, type) and obj.__module__ != "builtins"
            return names.label(obj) if own else None  # type: ignore[arg-type]

    buffer = io.BytesIO()
    ByLabel(buffer).dump(value)
    return buffer.getvalue()


def land(raw: Any, names: Names) -> object:
    """Return the value in `Observation.raw`."""

    class ByLabel(pickle.Unpickler):
        def persistent_load(self, pid: str) -> object:
            return names.find(pid)

    return ByLabel(io.BytesIO(raw)).load() if type(raw) is bytes else raw[0]
