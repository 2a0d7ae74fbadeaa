"""The text of a diff, with each changed statement's mark beside its lines."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from importlib.util import decode_source
from pathlib import Path
from typing import Literal

from ..evidence.records import Hunk, Mark, ShownLine

_CONTEXT = 2
_WIDEST = 200


class FileDiff:
    def __init__(self, folders: Sequence[str], path: str) -> None:
        self._path = path
        self._lines = [_lines_of(Path(folder, path)) for folder in folders]
        self._steps = SequenceMatcher(None, self._lines[0], self._lines[1]).get_opcodes()

    def text(self, side: int, first: int, last: int) -> str:
        return "\n".join(self._lines[side][max(first - 1, 0) : last])

    def beside(self, side: int, line: int) -> int:
        """Return the candidate's line that is nearest to a line of either side."""
        for _, a, b, c, d in () if side else self._steps:
            if a < line <= b:
                return min(max(min(c + line - a, d), 1), len(self._lines[1]))
        return line

    def hunks(self, marks: Sequence[Mapping[int, Mark]]) -> Iterator[Hunk]:
        """Yield the stretches that have a marked line. `marks` are by side and by number."""
        rows = list(self._rows(marks))
        kept: set[int] = set()
        for index, row in enumerate(rows):
            if row.mark:
                kept.update(range(max(index - _CONTEXT, 0), min(index + _CONTEXT + 1, len(rows))))
        shown: list[ShownLine] = []
        for index in sorted(kept):
            shown.append(rows[index])
            if index + 1 not in kept:
                yield Hunk(self._path, shown)
                shown = []

    def _rows(self, marks: Sequence[Mapping[int, Mark]]) -> Iterator[ShownLine]:
        def row(sign: Literal["-", "+", " "], side: int, index: int) -> ShownLine:
            text = self._lines[side][index][:_WIDEST]
            return ShownLine(sign, index + 1, text, marks[side].get(index + 1))

        for kind, a, b, c, d in self._steps:
            if kind == "equal":
                for old, new in zip(range(a, b), range(c, d), strict=True):
                    # Such as the unchanged first line of a statement that changed further down.
                    mark = marks[1].get(new + 1) or marks[0].get(old + 1)
                    yield ShownLine(" ", new + 1, self._lines[1][new][:_WIDEST], mark)
            else:
                yield from (row("-", 0, index) for index in range(a, b))
                yield from (row("+", 1, index) for index in range(c, d))


def _lines_of(file: Path) -> list[str]:
    with suppress(OSError, SyntaxError, ValueError):
        return decode_source(file.read_bytes()).removesuffix("\n").split("\n")
    return []
