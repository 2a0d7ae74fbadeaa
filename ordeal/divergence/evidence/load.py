"""Reading saved evidence. Nothing that a file names is imported or run."""

from ...core.errors import ConfigError
from ...core.files import StrPath, read_bytes
from ...core.formats import schema_of
from ..values.codec import decode
from .formats import CARD, REPORT
from .records import FunctionRecord
from .results import DiffResult, RevisionsResult


def load_evidence(path: StrPath) -> DiffResult | RevisionsResult:
    """Load a card or a report of revisions, as the result that it was saved from."""
    return evidence_from(read_bytes(path, limit=REPORT.max_bytes), str(path))


def evidence_from(data: bytes, source: str) -> DiffResult | RevisionsResult:
    schema = schema_of(data, source)
    if CARD.claims(schema):
        card = CARD.decode(data, source).value
        record = FunctionRecord(card.claim.subject, "divergent", card=card)
        if not card.replay.stable:
            reason = "the difference did not happen in the same way every time."
            record = FunctionRecord(record.name, "inconclusive", reason, card=card, code="unstable")
        return _checked(record, source)
    if REPORT.claims(schema):
        report = REPORT.decode(data, source).value
        return RevisionsResult(report, tuple(_checked(f, source) for f in report.functions))
    raise ConfigError(
        f"{source}: schema is {schema!r:.80}, but this release reads {CARD.schema} and "
        f"{REPORT.schema}."
    )


def _checked(record: FunctionRecord, source: str) -> DiffResult:
    if record.card is None and record.status == "divergent":
        raise ConfigError(f"{source}: {record.name} is divergent, but has no card.")
    for name, value in record.card.witness.args.items() if record.card else ():
        decode(value, f"{source}: witness.args.{name}")
    return DiffResult(record)
