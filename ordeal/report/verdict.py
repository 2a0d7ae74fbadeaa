"""What every result can do."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Literal, NoReturn

from ..core.files import StrPath
from .document import Document
from .formats import Format, write_report

ExitCode = Literal[0, 1, 2]
Status = Literal["passed", "failed", "error"]

EXIT_CODES: dict[Status, ExitCode] = {"passed": 0, "failed": 1, "error": 2}


class Verdict(ABC):
    """A frozen result with a `status`. Declare dataclass subclasses with `repr=False`."""

    @property
    @abstractmethod
    def exit_code(self) -> ExitCode:
        """0 if the promise held, 1 for a finding, 2 if no sound claim can be made."""

    @abstractmethod
    def document(self) -> Document:
        """Describe the result for any renderer."""

    @abstractmethod
    def to_dict(self) -> dict[str, object]:
        """Return strict JSON data: what `--json` prints."""

    def summary(self) -> str:
        """Return the report as plain text."""
        from .text import render_text

        return render_text(self.document())

    def write_report(self, path: StrPath, format: Format | None = None) -> Path:
        """Write the report to a file: ".html", ".md", ".xml" (JUnit) or ".txt" names its format."""
        return write_report(self.document(), path, format)

    def check(self) -> None:
        """Raise `AssertionError`, with the report, unless the result is green."""
        __tracebackhide__ = True
        if self.exit_code:
            raise AssertionError(self.summary())

    def __bool__(self) -> NoReturn:
        raise TypeError("A verdict is not true or false. Call .check(), or compare .status.")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.document().verdict!r}>"

    def _repr_html_(self) -> str:
        from .html import render_fragment

        return render_fragment(self.document())
