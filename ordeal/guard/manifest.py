"""The list of guards: `{"schema": "ordeal.regressions/v1", "records": [...]}`, each a `Record`."""

import json
import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from ..compose.config import MAX_ATTEMPTS
from ..core.errors import ConfigError
from ..core.files import MANIFEST, MIB, read_bytes, shown_path, write_atomic
from ..core.formats import Format, Version
from .workspace import stored_file

MAX_MANIFEST_BYTES = 32 * MIB
MAX_RECORDS = 10_000

Kind = Literal["compose", "diff"]
FOLDERS: dict[Kind, str] = {
    "compose": "tests/ordeal-compose-regressions",
    "diff": "tests/ordeal-diff-regressions",
}

Attempts = Annotated[int, Meta(ge=1, le=MAX_ATTEMPTS)]


@dataclass(frozen=True, kw_only=True)
class Record:
    """One guard.

    Attributes:
        id: For a service, it depends on the app's folder, the steps and the broken promise.
        promise: For the reader, as are `proves` and `does_not_prove`.
        path: Of its file, from the workspace.
        sha256: Of that file's canonical encoding, in its own format version.
        attempted: Replays made when it was saved, of which `reproduced` showed the bug.
        clean_attempts: How many clean replays make it green, up to 1,000.
    """

    id: str
    kind: Kind
    promise: str
    path: str
    sha256: str
    attempted: Attempts
    reproduced: Attempts
    clean_attempts: Attempts
    proves: str
    does_not_prove: str


@dataclass(frozen=True)
class _Manifest:
    schema: str
    records: tuple[Record, ...]


FORMAT: Format[_Manifest] = Format(
    "ordeal.regressions",
    "manifest",
    (Version(_Manifest),),
    max_bytes=MAX_MANIFEST_BYTES,
    max_depth=8,
    closed=True,
)


def read_manifest(workspace: Path) -> dict[str, Record]:
    """Return the records by id, in order. A manifest that is missing or blank has none."""
    path = stored_file(workspace, MANIFEST, "The manifest")
    if not os.path.lexists(path):
        return {}
    return parse_manifest(read_bytes(path, limit=MAX_MANIFEST_BYTES), shown_path(path))


def write_manifest(workspace: Path, records: Iterable[Record]) -> None:
    """Sorted by id, so that two branches which each add a guard seldom touch the same lines."""
    from dataclasses_json import DataClassJsonMixin

    manifest: Any = _Manifest(FORMAT.schema, tuple(sorted(records, key=lambda record: record.id)))
    text = json.dumps(DataClassJsonMixin.to_dict(manifest), indent=2, ensure_ascii=False)
    data = f"{text}\n".encode()
    if len(manifest.records) > MAX_RECORDS or len(data) > MAX_MANIFEST_BYTES:
        raise ConfigError(
            f"{MANIFEST} is full: the limits are {MAX_RECORDS:,} records and "
            f"{MAX_MANIFEST_BYTES // MIB} MiB. Remove guards that you no longer need."
        )
    write_atomic(stored_file(workspace, MANIFEST, "The manifest"), data)


def parse_manifest(data: bytes, source: str) -> dict[str, Record]:
    """Validate a manifest's content. `source` names it in errors."""
    if not data.removeprefix(BOM_UTF8).strip():
        return {}
    records = FORMAT.decode(data, source).value.records
    try:
        if len(records) > MAX_RECORDS:
            raise ConfigError(f"more records than the limit of {MAX_RECORDS:,}.")
        return _by_id(records)
    except ConfigError as error:
        raise ConfigError(f"{source}: {error}") from None


def _by_id(records: Iterable[Record]) -> dict[str, Record]:
    found: dict[str, Record] = {}
    for index, record in enumerate(records):
        if not re.fullmatch(rf"fnd_{record.kind}_[\w-]{{1,64}}", record.id, re.ASCII):
            raise ConfigError(
                f"records[{index}].id is {record.id[:80]!r}: expected one like "
                f"'fnd_{record.kind}_0123456789ab'."
            )
        if re.search(r"[\ud800-\udfff]", "".join(map(str, vars(record).values()))):
            raise ConfigError(f"records[{index}] holds text that is not valid Unicode.")
        if record.reproduced > record.attempted:
            raise ConfigError(
                f"records[{index}].reproduced is {record.reproduced}, which is more than attempted."
            )
        if found.setdefault(record.id, record) != record:
            raise ConfigError(f"two different records have the id {record.id}. Keep one.")
    return dict(sorted(found.items()))
