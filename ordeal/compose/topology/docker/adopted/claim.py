"""A run's hold on a project: the lock, the journal, and whose each container is."""

import os
import threading

from ...journal import Journal
from ..blueprint import wanted_endpoints
from ..engine import Engine, name_of
from ..helpers import Helpers
from ..member import Member, looks_like_finished_job, members_of, names_by_service, take_blueprints
from ..model import Model
from ..network import rejoin
from .lock import Lock
from .undo import Duty, Record, Undoing


class Claim:
    """Every change to the stack is written to the journal before it is made."""

    def __init__(self, engine: Engine, project: str) -> None:
        self._engine = engine
        key = f"compose {engine.host} {project}"
        self._journal = Journal(key, Record)
        self._lock = Lock(engine, project)
        self._writing = threading.Lock()
        self.record: Record | None = None

    def heal(self) -> str | None:
        """Undo what a killed run left, and say what that was."""
        if not (old := self._journal.left_behind()):
            return None
        undoing = Undoing(self._engine, old)
        # With no fault in place, a container that is down now was stopped by its user.
        undoing.everything(revive=any(duty.fault for duty in old.duties.values()))
        self._journal.erase()
        done = ", ".join(undoing.done) or "nothing was left to undo"
        return f"An earlier run was killed before it could clean up. Healed the stack: {done}."

    def begin(self, model: Model) -> None:
        """Note what is there before Compose adds to it."""
        self.record = Record(model.name, os.urandom(8).hex(), list(model.services))
        self.record.created = None
        volumes = model.data.get("volumes") or ()
        self.record.named_volumes = [model.engine_name("volumes", key) for key in volumes]
        self.record.containers_before = [c["Id"] for c in self._engine.containers(model.name)]
        self.record.networks_before = [n["Id"] for n in self._engine.networks(model.name)]
        self.save()

    def enrol(self, model: Model, lasting: set[str]) -> list[Member]:
        """Sort the containers into the user's and ours. `lasting` names services, not jobs."""
        record = self.record
        assert record
        members = members_of(self._engine, model)
        record.created = [each.id for each in members if each.id not in record.containers_before]
        take_blueprints(members, [m for m in members if m.id in record.created], model, record.run)
        for member in members:
            if member.adopted:
                self._adopt(model, member, member.unit.service in lasting)
        self.save()
        for member in members:
            if member.adopted and member.found["State"]["Status"] == "created" and model.legacy:
                wanted = wanted_endpoints(model, member.service, names_by_service(members, model))
                rejoin(Helpers(self._engine, record.run), member.id, wanted)
        return members

    def _adopt(self, model: Model, member: Member, lasts: bool) -> None:
        assert self.record
        name, state = member.unit.service, member.found["State"]
        duty = Duty(name_of(member.found), name, "stopped")
        duty.may_finish = name in model.jobs or not (lasts or member.service.meant_to_last)
        if state["Running"]:
            duty.found = "paused" if state["Paused"] else "running"
        elif state["Status"] == "exited" and state["ExitCode"] == 0:
            member.finished = name in model.jobs or (
                duty.may_finish and looks_like_finished_job(self._engine, member)
            )
        self.record.duties[member.id] = duty

    def duty(self, member: Member) -> Duty:
        assert self.record
        fresh = Duty(name_of(member.found), member.unit.service)
        return self.record.duties.setdefault(member.id, fresh)

    def save(self) -> None:
        assert self.record
        with self._writing:
            self._journal.write(self.record)

    def release(self, *, keep: bool) -> None:
        """Put everything back. If that fails, the journal stays for the next run."""
        try:
            if self.record:
                undoing = Undoing(self._engine, self.record)
                if keep:
                    undoing.end_faults(ours_too=True)
                    undoing.put_to_rest()
                    undoing.check()
                else:
                    undoing.everything()
                self._journal.erase()
        finally:
            self.record = None
            self._lock.release()
