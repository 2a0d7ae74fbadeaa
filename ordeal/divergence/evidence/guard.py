"""Guards: a witness and the outcome that it must have, in a form that runs on any checkout."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import ConfigError
from ...core.formats import Loaded
from ...core.hashing import sha256_hex
from ..contain import Allow
from ..options import Options
from ..values.codec import decode
from .formats import GUARD
from .records import GuardRecord

# Left out of the id, so that choosing the other side replaces a guard and does not contradict it.
_NOT_IDENTITY = ("expected", "attempted", "reproduced")
# Also left out, so that a witness has one id in every version of the format.
_NOT_IN_V1 = ("allow", "ignore", "secrets", "recipe")


@dataclass(frozen=True)
class Guard:
    """A portable guard.

    Attributes:
        data: Its JSON.
        target: What it calls, as `module:name`, or the test that it was made from.
        attempted, reproduced: How the witness replayed when it was found.
    """

    id: str
    data: bytes
    target: str
    call: str
    attempted: int
    reproduced: int


def load_guard(data: bytes) -> Loaded[GuardRecord]:
    """Validate a guard, without importing anything that it names."""
    loaded = GUARD.decode(data, "the guard")
    record, expected = loaded.value, loaded.value.expected
    terms = (
        *record.arguments,
        record.owner,
        expected.value,
        *expected.raw,
        *expected.after.values(),
    )
    for value in () if record.kind == "test" else terms:
        decode(value, "the guard")
    if len(record.parameters) != len(record.arguments):
        raise ConfigError("the guard: it has not one argument for each parameter.")
    for root in record.roots:
        if os.path.isabs(root) or ".." in Path(root).parts:
            raise ConfigError(f"the guard: the import root {root!r} is outside the repository.")
    Options(
        timeout=record.timeout,
        max_items=record.max_items,
        rtol=record.rtol,
        atol=record.atol,
        allow=Allow.parse(record.allow),
        ignore=tuple(record.ignore),
    )
    return loaded


def read_guard(data: bytes) -> Guard:
    """Validate a guard, without importing anything that it names."""
    record = load_guard(data).value
    posed = {key: value for key, value in json.loads(data).items() if key not in _NOT_IN_V1}
    posed |= {**dict.fromkeys(_NOT_IDENTITY), "schema": f"{GUARD.name}/v1"}
    member = f".{record.attribute}" if record.kind in ("method", "property", "setter") else ""
    return Guard(
        f"fnd_diff_{sha256_hex(json.dumps(posed, sort_keys=True))[:12]}",
        data,
        record.target + member,
        record.call if record.kind == "test" else record.call.replace("\n", "; "),
        record.attempted,
        record.reproduced,
    )


def guard_digest(data: bytes) -> str:
    """Return the SHA-256 of a guard's content, which line ends and formatters do not change."""
    return load_guard(data).digest
