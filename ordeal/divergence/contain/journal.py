"""A record of acts that all contained processes share, so that a fork's refusal is not lost."""

import fcntl
import marshal
import mmap
import os
import tempfile
import time
from io import BytesIO

# The process and its ancestors (none if they are unknown), a refusal's code or TOUCHED, the target.
Entry = tuple[list[int], str, str]
TOUCHED = "touched"


class Journal:
    """An unnamed file that is only appended to. Each process reads on from where it was."""

    def __init__(self, folder: str) -> None:
        self._file = tempfile.TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115
        self.descriptor = self._file.fileno()
        fcntl.fcntl(self.descriptor, fcntl.F_SETFL, os.O_APPEND)
        # Shared memory that changes with each entry: a call that did nothing costs no system call.
        self._stamp = memoryview(mmap.mmap(-1, 8)).cast("Q")
        self._seen = self._offset = 0

    def add(self, entry: Entry) -> None:
        if not self._file.closed:
            os.write(self.descriptor, marshal.dumps(entry))
            self._stamp[0] = max(time.monotonic_ns(), self._stamp[0] + 1)

    def skip(self) -> None:
        if self._seen != self._stamp[0]:
            self._seen = self._stamp[0]
            self._offset = os.fstat(self.descriptor).st_size

    def read(self) -> list[Entry]:
        if self._seen == self._stamp[0]:
            return []
        self._seen = self._stamp[0]
        size = os.fstat(self.descriptor).st_size - self._offset
        news = BytesIO(os.pread(self.descriptor, size, self._offset))
        self._offset += size
        entries = []
        while news.tell() < size:
            entries.append(marshal.load(news))
        return entries

    def close(self) -> None:
        self._file.close()
