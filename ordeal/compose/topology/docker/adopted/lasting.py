"""State that a reset does not clear."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ...watch import Watch
from ..engine import Engine
from ..member import Member
from ..model import Model
from .undo import Record


class Lasting:
    """Made before anything starts, so that it sees what the run writes to bind mounts."""

    def __init__(
        self,
        engine: Engine,
        model: Model,
        members: Sequence[Member],
        outputs: Sequence[Path],
        record: Record,
    ) -> None:
        keys = {model.engine_name("volumes", key): key for key in model.data.get("volumes") or ()}
        self._certain = [f"your container of {m.unit.service!r}" for m in members if m.adopted]
        self._watched: dict[str, tuple[str, Watch]] = {}
        for member in members:
            for mount in record.lasting_mounts(member.found):
                bind = f"the bind mount at {mount['Destination']!r} in {member.unit.service!r}"
                if name := mount.get("Name"):
                    self._certain.append(f"the named volume {keys.get(name, name)!r}")
                elif not engine.local:
                    self._certain.append(bind)
                else:
                    source = _our_path(member, mount["Destination"]) or mount["Source"]
                    if source not in self._watched:
                        self._watched[source] = bind, Watch(source, outputs)

    def __iter__(self) -> Iterator[str]:
        yield from dict.fromkeys(self._certain)
        for phrase, watch in self._watched.values():
            if watch.blind:
                yield f"{phrase} (too large to watch, or not ours to read)"
            elif watch.written():
                yield phrase


def _our_path(member: Member, target: str) -> str | None:
    """Under Docker Desktop the engine has its own path for a folder of ours."""
    sources = (m.source for m in member.service.mounts if m.target.rstrip("/") == target)
    return None if member.adopted else next(sources, None)
