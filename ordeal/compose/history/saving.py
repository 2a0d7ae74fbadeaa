"""Where traces are kept."""

import tempfile
from contextlib import suppress
from pathlib import Path

from ...core.errors import OrdealError
from .trace import Trace


def save_trace(trace: Trace, folder: Path) -> Path | None:
    """Save it, elsewhere if need be: a full or read-only workspace must not lose a finding."""
    name = f"compose-{trace.config.seed}-{trace.digest()[:12]}.json"
    with suppress(OrdealError):
        return trace.save(folder / name)
    with suppress(OrdealError, OSError):
        return trace.save(Path(tempfile.mkdtemp(prefix="ordeal-trace-")) / name)
    return None
