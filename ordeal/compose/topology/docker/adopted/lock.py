"""One run at a time on a project. The lock is a volume, so every user of the engine sees it."""

from contextlib import suppress

from docker.errors import NotFound

from .....core.errors import HarnessError
from ...owner import Owner, has_ended
from ..engine import OWNER, Engine, doing


class Lock:
    """Held from its making until `release()`, or until the run dies."""

    def __init__(self, engine: Engine, project: str) -> None:
        self._engine, self._name, self._owner = engine, f"ordeal-lock-{project}", Owner()
        while (holder := self._try()) != self._owner.mark:
            if not has_ended(holder):
                self._owner.end()
                raise HarnessError(
                    f"Another run is using the Compose project {project!r}, and each would take "
                    "the other's faults for bugs. Wait for it to end, or stop it. If it was killed "
                    f"on another machine or in a container: docker volume rm {self._name}"
                )
            self._remove()

    def _try(self) -> str:
        """Creating a volume that exists gives it back unchanged, so only one run's label sticks."""
        made = self._engine.api.create_volume(self._name, labels={OWNER: self._owner.mark})
        return str((made["Labels"] or {}).get(OWNER))

    def _remove(self) -> None:
        with suppress(NotFound):
            self._engine.api.remove_volume(self._name)

    def release(self) -> None:
        self._owner.end()
        with suppress(HarnessError), doing("remove the lock"):
            self._remove()
