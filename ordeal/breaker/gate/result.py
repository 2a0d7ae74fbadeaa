"""What the breaker's verdicts have in common."""

from abc import abstractmethod
from pathlib import Path

from ...core.files import StrPath, write_atomic
from ...report.formats import Format
from ...report.verdict import ExitCode, Verdict
from .limits import EXIT_CODES, Status


class Judged(Verdict):
    @property
    @abstractmethod
    def status(self) -> Status:
        """Equal to "passed", "failed" or "inconclusive"."""

    @abstractmethod
    def rows(self) -> list[dict[str, object]]:
        """Return the main table as plain rows, which pandas takes."""

    @property
    def exit_code(self) -> ExitCode:
        return EXIT_CODES[self.status]


class Playable(Judged):
    """A verdict whose HTML, in a file or a notebook, is the interactive page."""

    @abstractmethod
    def to_html(self) -> str:
        """Return the interactive page: one file that needs no network."""

    def write_report(self, path: StrPath, format: Format | None = None) -> Path:
        if format == "html" or (format is None and Path(path).suffix.lower() == ".html"):
            return write_atomic(path, self.to_html())
        return super().write_report(path, format)

    def _repr_html_(self) -> str:
        from ..page.render import in_frame

        return in_frame(self.to_html())
