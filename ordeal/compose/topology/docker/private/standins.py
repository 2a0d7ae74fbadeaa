"""Stand-ins for what a service could write through a bind mount.

The user's files are packed once. Each start unpacks them into a volume, whose paths are mounted in
their place, so services that shared a file still do. A large folder is instead the lower layer of
an overlay, which keeps every change in that same volume. That layer is a copy made once for the
run or, for the likes of `node_modules`, the user's own folder.
"""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from docker.errors import APIError

from ...owner import Owner
from ..engine import Engine
from ..helpers import Helpers
from ..member import Member
from ..model import Model, Mount
from .archives import Archive, Packer, divide
from .leftovers import labels_of, remove_copy

_NOT_FILES = re.compile(r"/(proc|sys|dev|run|var/run)(/|$)(?!shm/|media/|user/)")


def _real(mount: Mount) -> Path:
    return Path(os.path.realpath(mount.source))


def _holds_files(mount: Mount) -> bool:
    """Sockets and devices are passed on as they are. Docker makes a folder of what is missing."""
    if mount.kind != "bind" or _NOT_FILES.match(mount.source):
        return False
    try:
        mode = os.stat(mount.source).st_mode
    except OSError:
        return True
    return stat.S_ISDIR(mode) or stat.S_ISREG(mode)


def _mounts(model: Model) -> list[Mount]:
    return [m for service in model.services.values() for m in service.mounts if _holds_files(m)]


def _roots(model: Model) -> list[Path]:
    """Return the outermost of the paths that some service can write."""
    written = {_real(each) for each in _mounts(model) if each.writable}
    return sorted(path for path in written if written.isdisjoint(path.parents))


def needs_stand_in(mount: Mount, model: Model) -> bool:
    return _holds_files(mount) and any(_real(mount).is_relative_to(r) for r in _roots(model))


@dataclass
class Source:
    """One outermost path. `lower` gives, for each large folder, where the engine finds it."""

    path: Path
    archive: Archive
    lower: dict[Path, str]


class Sources:
    """The user's files as they were when the run began. All copies start from them."""

    def __init__(self, helpers: Helpers, model: Model, family: str) -> None:
        self._helpers, self._family = helpers, family
        self._owner: Owner | None = None
        self.each: list[Source] = []
        inner = {_real(each) for each in _mounts(model)}
        parts = {root: divide(root, inner) for root in _roots(model)}
        try:
            lower = self._lower(
                [folder for each in parts.values() for folder in each.middling],
                [folder for each in parts.values() for folder in each.heavy],
            )
            for root in parts:
                own = {folder: lower[folder] for folder in lower if folder.is_relative_to(root)}
                self.each.append(Source(root, self._pack(root, list(own), inner), own))
        except BaseException:
            self.close()
            raise

    def _packer(self) -> Packer:
        engine = self._helpers.engine
        return Packer(as_root=engine.rootless, open_to_all=engine.local and not engine.same_kernel)

    def _pack(self, root: Path, heavy: list[Path], inner: Iterable[Path]) -> Archive:
        packer = self._packer()
        packer.add(root, "files", heavy)
        for path in sorted(inner):
            if path.is_relative_to(root) and not os.path.lexists(path):
                packer.add_folder(str("files" / path.relative_to(root)))
        for index, folder in enumerate(heavy):
            packer.add(folder, f"upper{index}", [folder])
            packer.add_folder(f"work{index}")
        return packer.finish()

    def _lower(self, middling: list[Path], heavy: list[Path]) -> dict[Path, str]:
        """Say where overlays find the large folders. With none, those are copied like the rest."""
        if not (middling or heavy):
            return {}
        engine, self._owner = self._helpers.engine, Owner()
        labels = labels_of(self._family, self._owner)
        store = engine.api.create_volume(f"{self._family}-{self._owner.run[:6]}", labels=labels)
        home = store["Mountpoint"]

        def works(lower: str, attempt: str) -> bool:
            packer = self._packer()
            for name in (f"upper-{attempt}", f"work-{attempt}", "empty"):
                packer.add_folder(name)
            unpack(self._helpers, {store["Name"]: packer.finish()}, once=True)
            options = overlay(engine, lower, f"{home}/upper-{attempt}", f"{home}/work-{attempt}")
            name = f"{store['Name']}-{attempt}"
            engine.api.create_volume(name, driver_opts=options, labels=labels)
            try:
                unpack(self._helpers, {name: self._packer().finish()}, once=True)
            except APIError:
                return False
            return True

        lower: dict[Path, str] = {}
        if heavy and engine.same_kernel and works(str(heavy[0]), "direct"):
            lower = {folder: str(folder) for folder in heavy}
        elif not works(f"{home}/empty", "stored"):
            return {}
        # Where the engine does not see our files, the heavy folders have to be sent as well.
        if to_send := [folder for folder in (*middling, *heavy) if folder not in lower]:
            packer = self._packer()
            for index, folder in enumerate(to_send):
                packer.add(folder, f"lower{index}", {*heavy} - {folder})
                lower[folder] = f"{home}/lower{index}"
            unpack(self._helpers, {store["Name"]: packer.finish()}, once=True)
        return lower

    def close(self) -> None:
        for source in self.each:
            source.archive.close()
        if owner := self._owner:
            self._owner = None
            try:
                remove_copy(self._helpers.engine, owner.run)
            finally:
                owner.end()
                self._helpers.engine.close()


def overlay(engine: Engine, lower: str, upper: str, work: str) -> dict[str, str]:
    """Return the options of a volume that shows `lower`, and keeps changes in `upper`."""
    escaped = re.sub(r"[\\,:]", r"\\\g<0>", lower)
    rights = "userxattr" if engine.rootless else "index=off,redirect_dir=on"
    options = f"lowerdir={escaped},upperdir={upper},workdir={work},{rights}"
    return {"type": "overlay", "device": "overlay", "o": options}


def unpack(helpers: Helpers, archives: Mapping[str, Archive], *, once: bool = False) -> None:
    """Fill volumes, through a container that is never started. `once` closes the archives."""
    binds = [f"{volume}:/.ordeal/{index}:nocopy" for index, volume in enumerate(archives)]
    container = None
    try:
        host = {"Binds": binds, "NetworkMode": "none"}
        container = helpers.create(helpers.images[0], ["unused"], host)
        for index, archive in enumerate(archives.values()):
            helpers.engine.api.put_archive(container, f"/.ordeal/{index}", iter(archive))
    finally:
        for archive in archives.values() if once else ():
            archive.close()
        if container:
            helpers.engine.remove(container)


class StandIns:
    """One copy's stand-ins. Making this amends the blueprints.

    Attributes:
        volumes: The volume that holds each source's files and changes.
        used_by: By service, those volumes that it can write to.
    """

    def __init__(
        self, helpers: Helpers, sources: Sources, project: str, labels: dict[str, str]
    ) -> None:
        self._helpers, api = helpers, helpers.engine.api
        self.volumes: dict[str, Source] = {}
        self.used_by: dict[str, set[str]] = {}
        self._homes: dict[Path, tuple[str, PurePosixPath]] = {}
        self._overlays: dict[Path, str] = {}
        for number, source in enumerate(sources.each):
            name = f"{project}_ordeal_files_{number}"
            home = api.create_volume(name, labels=labels)["Mountpoint"]
            self.volumes[name] = source
            self._homes[source.path] = name, PurePosixPath(home, "files")
            for index, (folder, lower) in enumerate(source.lower.items()):
                options = overlay(
                    helpers.engine, lower, f"{home}/upper{index}", f"{home}/work{index}"
                )
                self._overlays[folder] = f"{name}_{index}"
                api.create_volume(self._overlays[folder], driver_opts=options, labels=labels)

    @property
    def overlays(self) -> set[str]:
        return set(self._overlays.values())

    def mount(self, member: Member, mounts: Sequence[Mount]) -> None:
        """Give a container stand-ins for the bind mounts that the user's file gave its service."""
        assert member.blueprint
        taken = {PurePosixPath(each.target) for each in mounts}
        taken |= {PurePosixPath(each["Destination"]) for each in member.found["Mounts"]}
        taken |= set(map(PurePosixPath, member.blueprint.host.get("Tmpfs") or ()))
        for mount in filter(_holds_files, mounts):
            top, access = PurePosixPath(mount.target), "rw" if mount.writable else "ro"
            for path, source, is_volume in self._seen_through(mount, member):
                target = top / path.relative_to(_real(mount))
                hidden = any(top in each.parents and target.is_relative_to(each) for each in taken)
                if not hidden:
                    options = [access, "nocopy"] if is_volume else [access]
                    member.blueprint.mount(source, str(target), *options)

    def _seen_through(self, mount: Mount, member: Member) -> Iterator[tuple[Path, str, bool]]:
        """Yield the user's paths that a mount shows and that have stand-ins, with each stand-in."""
        seen = _real(mount)
        for root, (volume, home) in self._homes.items():
            if seen.is_relative_to(root):
                yield seen, str(home / seen.relative_to(root)), False
                if mount.writable and not os.path.isfile(seen):
                    self.used_by.setdefault(member.unit.service, set()).add(volume)
            elif root.is_relative_to(seen) and os.path.exists(root) and seen != Path("/"):
                yield root, str(home), False
        for folder, volume in self._overlays.items():
            if folder.is_relative_to(seen) and seen != Path("/"):
                yield folder, volume, True

    def fill(self) -> None:
        """Put the user's files in the volumes, which are empty."""
        if self.volumes:
            unpack(self._helpers, {name: each.archive for name, each in self.volumes.items()})
