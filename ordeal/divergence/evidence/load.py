"""Reading saved evidence. Nothing that a file names is imported or run."""

import json
from typing import Any, NoReturn, TypeVar

from ...core.errors import ConfigError
from ...core.files import MIB, StrPath, read_bytes
from ...core.validate import check_depth, convert
from ..values.codec import decode
from .records import CARD_SCHEMA, REPORT_SCHEMA, CardRecord, FunctionRecord, ReportRecord
from .results import DiffResult, RevisionsResult

T = TypeVar("T")

MAX_BYTES = 64 * MIB
MAX_DEPTH = 300


def _not_finite(text: str) -> NoReturn:
    raise ValueError(f"{text} is not a JSON number")


def _finite(text: str) -> float:
    number = float(text)
    return number if number - number == 0 else _not_finite(text)


def parse(data: bytes, source: str) -> dict[str, Any]:
    """Return one strict JSON object."""
    if len(data) > MAX_BYTES:
        raise ConfigError(f"{source}: larger than the limit of {MAX_BYTES // MIB} MiB")
    try:
        parsed = json.loads(data, parse_constant=_not_finite, parse_float=_finite)
    except ValueError as error:
        raise ConfigError(f"{source}: not valid JSON: {error}") from None
    except RecursionError:
        raise ConfigError(f"{source}: nested more than {MAX_DEPTH} levels deep") from None
    check_depth(parsed, source, MAX_DEPTH)
    if not isinstance(parsed, dict):
        raise ConfigError(f"{source}: not a JSON object")
    return parsed


def record_of(data: object, kind: type[T], source: str) -> T:
    try:
        return convert(data, kind, source=source)
    except UnicodeError:
        raise ConfigError(f"{source}: holds text that is not valid Unicode") from None


def load_evidence(path: StrPath) -> DiffResult | RevisionsResult:
    """Load a card or a report of revisions, as the result that it was saved from."""
    return evidence_from(read_bytes(path, limit=MAX_BYTES), str(path))


def evidence_from(data: bytes, source: str) -> DiffResult | RevisionsResult:
    parsed = parse(data, source)
    schema = parsed.get("schema")
    if schema == CARD_SCHEMA:
        card = record_of(parsed, CardRecord, source)
        reason = (
            ""
            if card.replay.stable
            else "the difference did not happen in the same way every time."
        )
        record = FunctionRecord(
            card.claim.subject, "inconclusive" if reason else "divergent", reason, card=card
        )
        return _checked(record, source)
    if schema == REPORT_SCHEMA:
        report = record_of(parsed, ReportRecord, source)
        return RevisionsResult(
            report, tuple(_checked(record, source) for record in report.functions)
        )
    raise ConfigError(
        f"{source}: schema is {schema!r:.80}, but this release reads {CARD_SCHEMA} and "
        f"{REPORT_SCHEMA}."
    )


def _checked(record: FunctionRecord, source: str) -> DiffResult:
    if record.card is None and record.status == "divergent":
        raise ConfigError(f"{source}: {record.name} is divergent, but has no card.")
    for name, value in record.card.witness.args.items() if record.card else ():
        decode(value, f"{source}: witness.args.{name}")
    return DiffResult(record)
