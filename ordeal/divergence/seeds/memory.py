"""Remembers which tests reached a change, since the next push will change the same code.

It only puts tests in order. A memory that is stale, damaged or missing costs time and nothing else.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import msgspec

from ...core.errors import OrdealError
from ...core.files import MIB, read_bytes, state_dir, write_atomic
from ...core.hashing import sha256_hex

_MOST_NAMES, _MOST_TESTS = 500, 40


class Memory:
    """`names` are the changed functions and classes of the repository."""

    def __init__(self, repository: str, names: Iterable[str]) -> None:
        self._file, self._names = f"{sha256_hex(ascii(repository))[:16]}.json", sorted(set(names))

    def _read(self) -> dict[str, list[str]]:
        with suppress(OrdealError, msgspec.DecodeError, UnicodeError):
            data = read_bytes(state_dir("tests") / self._file, limit=16 * MIB)
            return msgspec.json.decode(data, type=dict[str, list[str]])
        return {}

    def recall(self) -> set[str]:
        known = self._read()
        return {test for name in self._names for test in known.get(name, ())}

    def keep(self, tests: Sequence[str]) -> None:
        if not (tests and self._names):
            return
        others = [entry for entry in self._read().items() if entry[0] not in self._names]
        entries = [*others, *((name, tests[:_MOST_TESTS]) for name in self._names)]
        with suppress(OrdealError, OSError, UnicodeError):
            data = msgspec.json.encode(dict(entries[-_MOST_NAMES:]))
            write_atomic(state_dir("tests") / self._file, data)
