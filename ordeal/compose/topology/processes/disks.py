"""Disks that can be filled: small, in memory, and never the machine's own."""

import errno
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ....core.errors import HarnessError
from ..protocol import DISK_BYTES


class Disks:
    """Puts a disk at each folder, for commands that are run after `prefix`."""

    def __init__(self, folders: Sequence[Path], mode: int, workdir: Path) -> None:
        if sys.platform != "linux" or not (enter := shutil.which("nsenter")):
            raise _unavailable("nsenter is not installed")
        program = Path(__file__).with_name("disk_program.py")
        self._holder = holder = subprocess.Popen(
            [sys.executable, "-I", "-S", program, str(DISK_BYTES), f"{mode:o}", *folders],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=workdir,
            start_new_session=True,
        )
        self._ballast: dict[Path, int] = {}
        assert holder.stdout
        if (answer := holder.stdout.readline()) != b"\n":
            self.close()
            raise _unavailable(answer.decode(errors="replace").strip() or "its helper died")
        same_users = os.path.samefile("/proc/self/ns/user", f"/proc/{holder.pid}/ns/user")
        users = [] if same_users else ["--user", "--preserve-credentials"]
        self.prefix = [enter, f"--target={holder.pid}", *users, "--mount", "--wd", "--"]

    def reach(self, folder: Path) -> Path:
        """Return the path by which we see what is on a disk."""
        return Path(f"/proc/{self._holder.pid}/root{os.path.realpath(folder)}")

    def fill(self, folder: Path) -> None:
        """Take all the space with a file that has no name, so that no service sees it."""
        self.free(folder)
        try:
            ballast = os.open(self.reach(folder), os.O_TMPFILE | os.O_WRONLY, 0o600)
            self._ballast[folder] = ballast
            disk = os.fstatvfs(ballast)
            if disk.f_blocks * disk.f_frsize != DISK_BYTES or os.path.samestat(
                os.stat(self.reach(folder)), os.stat(folder)
            ):
                raise OSError(errno.ENODEV, "its small disk is no longer there")
            with suppress(OSError):  # A service may have written meanwhile.
                os.posix_fallocate(ballast, 0, disk.f_bfree * disk.f_frsize)
            while os.lseek(ballast, 0, os.SEEK_END) <= DISK_BYTES:
                os.write(ballast, bytes(1 << 20))
            raise OSError(errno.ENODEV, "it is larger than it was made")
        except OSError as error:
            if error.errno != errno.ENOSPC:
                self.free(folder)
                raise HarnessError(f"{folder} could not be filled: {error.strerror}") from None

    def is_full(self, folder: Path) -> bool:
        """Whether it is full, but for what a service has deleted since."""
        with suppress(OSError):
            status = os.statvfs(self.reach(folder))
            return folder in self._ballast and status.f_bfree * 100 < status.f_blocks
        return False

    def free(self, folder: Path) -> None:
        if (ballast := self._ballast.pop(folder, None)) is not None:
            os.close(ballast)

    def close(self) -> None:
        for folder in list(self._ballast):
            self.free(folder)
        self._holder.kill()
        self._holder.communicate()


def _unavailable(why: str) -> HarnessError:
    return HarnessError(
        f"The fault 'disk_full' needs a small disk of its own, and none can be made here: {why}. "
        "With processes that takes Linux, as root or with user namespaces. Use Docker, or leave "
        "out the fault."
    )
