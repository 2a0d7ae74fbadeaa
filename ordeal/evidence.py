"""Opening any saved trace or card, in order to read it. Nothing is run and nothing is imported."""

import os
from dataclasses import dataclass, field

from .core.errors import ConfigError, require_posix
from .core.files import MIB, StrPath, read_bytes
from .core.formats import schema_of
from .report.document import Document, Tone
from .report.verdict import EXIT_CODES, ExitCode, Status, Verdict

MAX_EVIDENCE_BYTES = 1024 * MIB  # The largest kind of file. Each engine has its own limit too.


_STATUSES: dict[Tone, Status] = {"good": "passed", "bad": "failed"}


@dataclass(frozen=True, repr=False)
class Evidence(Verdict):
    """What a saved file says about the run that made it, which may no longer be true.

    Attributes:
        schema: The file's format, such as "ordeal.compose-trace/v1".
    """

    path: str
    schema: str
    _document: Document = field(compare=False)

    @property
    def status(self) -> Status:
        """The recorded outcome: "failed" is a finding, and "error" is no sound claim."""
        return _STATUSES.get(self._document.tone, "error")

    @property
    def exit_code(self) -> ExitCode:
        return EXIT_CODES[self.status]

    def document(self) -> Document:
        return self._document

    def to_dict(self) -> dict[str, object]:
        verdict = self._document.verdict
        return {"status": self.status, "file": self.path, "schema": self.schema, "verdict": verdict}


def load_report(path: StrPath) -> Evidence:
    """Open a Compose trace, a divergence card or a report on two revisions.

    Raises:
        ConfigError: The file is none of these, or is damaged.
    """
    name = os.fspath(path)
    data = read_bytes(path, limit=MAX_EVIDENCE_BYTES)
    schema = schema_of(data, name)
    if schema.startswith("ordeal.compose-trace/"):
        from .compose import Trace

        return Evidence(name, schema, Trace.from_bytes(data, source=name).document())
    if schema.startswith("ordeal.divergence"):
        require_posix("Showing a divergence")
        from .divergence.evidence.load import evidence_from

        return Evidence(name, schema, evidence_from(data, name).document())
    found = f"its schema is {schema[:60]!r}" if schema else 'it has no "schema"'
    raise ConfigError(f"{name}: not a trace or a divergence card: {found}.")
