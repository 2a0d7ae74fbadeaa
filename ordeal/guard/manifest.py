"""The list of guards, and its file format. docs/guards.md describes the format."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from ..compose.config import MAX_ATTEMPTS
from ..core.errors import ConfigError, did_you_mean
from ..core.files import MANIFEST, MIB, read_text, shown_path, write_atomic
from ..core.validate import check_depth, convert
from .workspace import stored_file

SCHEMA = "ordeal.regressions/v1"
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
        path: Of its file, from the workspace.
        sha256: Of that file's canonical encoding.
        attempted: Replays made when it was saved, of which `reproduced` showed the bug.
        clean_attempts: How many clean replays make it green.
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


def read_manifest(workspace: Path) -> dict[str, Record]:
    """Return the records by id, in order. A manifest that is missing or blank has none."""
    path = stored_file(workspace, MANIFEST, "The manifest")
    if not os.path.lexists(path):
        return {}
    return parse_manifest(read_text(path, limit=MAX_MANIFEST_BYTES), shown_path(path))


def write_manifest(workspace: Path, records: Iterable[Record]) -> None:
    """Sorted by id, so that two branches which each add a guard seldom touch the same lines."""
    from dataclasses_json import DataClassJsonMixin

    manifest: Any = _Manifest(SCHEMA, tuple(sorted(records, key=lambda record: record.id)))
    text = json.dumps(DataClassJsonMixin.to_dict(manifest), indent=2, ensure_ascii=False)
    data = f"{text}\n".encode()
    if len(manifest.records) > MAX_RECORDS or len(data) > MAX_MANIFEST_BYTES:
        raise ConfigError(
            f"{MANIFEST} is full: the limits are {MAX_RECORDS:,} records and "
            f"{MAX_MANIFEST_BYTES // MIB} MiB. Remove guards that you no longer need."
        )
    write_atomic(stored_file(workspace, MANIFEST, "The manifest"), data)


def parse_manifest(text: str, source: str) -> dict[str, Record]:
    """Validate a manifest's text. `source` names it in errors."""
    if not text.strip():
        return {}
    try:
        data = _decode(text)
        _check_shape(data)
        return _by_id(convert(data, _Manifest).records)
    except ConfigError as error:
        raise ConfigError(f"{source}: {error}") from None


def _decode(text: str) -> object:
    try:
        data = json.loads(text, object_pairs_hook=_without_repeats)
        check_depth(data, "the content", limit=8)
        json.dumps(data, ensure_ascii=False).encode()  # Refuses an escaped half of a character.
    except ValueError as error:
        if re.search(r"^<{7} ", text, re.MULTILINE):
            raise ConfigError("it has a merge conflict. Keep the records of both sides.") from None
        raise ConfigError(f"not valid JSON: {error}") from None
    except RecursionError:
        raise ConfigError("nested too deeply") from None
    return data


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """JSON lets the last of two keys win, and so a careless merge would lose a guard unseen."""
    table = dict(pairs)
    if len(table) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ConfigError(
            f"the key {key[:60]!r} stands twice in one object. Did a merge join two records?"
        )
    return table


def _check_shape(data: object) -> None:
    """Refuse other formats, and keys that we would drop on writing the file again."""
    if not isinstance(data, dict) or data.get("schema") != SCHEMA:
        schema = str(data.get("schema")) if isinstance(data, dict) else ""
        if re.fullmatch(r"ordeal\.regressions/v(?![01]$)\d{1,9}", schema):
            raise ConfigError(f"its format, {schema}, is newer than {SCHEMA}. Upgrade ordeal-sdk.")
        raise ConfigError(f"not a manifest of ordeal-sdk: its schema is not {SCHEMA!r}.")
    _check_keys(data, _Manifest, "")
    if isinstance(records := data.get("records"), list):
        if len(records) > MAX_RECORDS:
            raise ConfigError(f"more records than the limit of {MAX_RECORDS:,}.")
        for index, record in enumerate(records):
            if isinstance(record, dict):
                _check_keys(record, Record, f"records[{index}].")


def _check_keys(table: dict[str, object], kind: type[Record | _Manifest], place: str) -> None:
    known = [field.name for field in fields(kind)]
    if unknown := table.keys() - known:
        key = min(unknown)[:60]
        raise ConfigError(f"{place}{key} is not a known key. {did_you_mean(key, known)}")


def _by_id(records: Iterable[Record]) -> dict[str, Record]:
    found: dict[str, Record] = {}
    for index, record in enumerate(records):
        if not re.fullmatch(rf"fnd_{record.kind}_[\w-]{{1,64}}", record.id, re.ASCII):
            raise ConfigError(
                f"records[{index}].id is {record.id[:80]!r}: expected one like "
                f"'fnd_{record.kind}_0123456789ab'."
            )
        if record.reproduced > record.attempted:
            raise ConfigError(
                f"records[{index}].reproduced is {record.reproduced}, which is more than attempted."
            )
        if found.setdefault(record.id, record) != record:
            raise ConfigError(f"two different records have the id {record.id}. Keep one.")
    return dict(sorted(found.items()))
