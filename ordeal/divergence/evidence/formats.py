"""The three kinds of file, in every version that was released."""

import json
from typing import Any

from ...core.files import MIB
from ...core.formats import Format, Version
from .records import (
    GUARD_SCHEMA,
    REPORT_SCHEMA,
    CardRecord,
    GuardRecord,
    GuardRecordV1,
    ReportRecord,
    ReportRecordV1,
)

_DEPTH = 300


def _report_v2(report: ReportRecordV1) -> ReportRecord:
    """Lines were not marked then, and every inconclusive function was decisive, as by default."""
    return ReportRecord(**{**vars(report), "schema": REPORT_SCHEMA})


def _guard_v2(guard: GuardRecordV1) -> GuardRecord:
    return GuardRecord(**{**vars(guard), "schema": GUARD_SCHEMA})


CARD: Format[CardRecord] = Format(
    "ordeal.divergence-evidence", "divergence card", (Version(CardRecord),), max_depth=_DEPTH
)
REPORT: Format[ReportRecord] = Format(
    "ordeal.divergence-revisions",
    "report of revisions",
    (Version(ReportRecordV1, _report_v2), Version(ReportRecord)),
    max_depth=_DEPTH,
)
GUARD: Format[GuardRecord] = Format(
    "ordeal.divergence-guard",
    "divergence guard",
    (Version(GuardRecordV1, _guard_v2), Version(GuardRecord)),
    max_bytes=64 * MIB,
    max_depth=_DEPTH,
)


def plain(record: Any) -> dict[str, Any]:
    """Return a record as JSON data."""
    from dataclasses_json import DataClassJsonMixin

    # Not a base class of the records: workers make them, in environments without this library.
    return dict(DataClassJsonMixin.to_dict(record))


def to_json(data: object) -> str:
    return json.dumps(data, indent=2, allow_nan=False) + "\n"
