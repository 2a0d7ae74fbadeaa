"""The calls in a project's tests and pages, at both revisions."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ...core.files import MIB
from ..inputs.harvest import Written, calls_in, doctest_source
from .layout import files_in, is_test

_MAX_FILES = 12  # For one name. A name that is in more tests than this has examples enough.


class Library:
    def __init__(self, folders: Sequence[str]) -> None:
        self._folders = folders
        self._parsed: dict[str, dict[str, list[Written]]] = {}

    @cached_property
    def _programs(self) -> list[list[str]]:
        return [
            [text for path in files_in(f) if (text := _program(Path(f, path), path))]
            for f in self._folders
        ]

    def __call__(self, name: str) -> list[Written]:
        """Calls that only one revision has come first: they were written about the change."""
        old, new = (
            [call for text in _mentioning(side, name) for call in self._calls(text).get(name, ())]
            for side in self._programs
        )
        shared = set(old) & set(new)
        return sorted([*new, *old], key=shared.__contains__)

    def _calls(self, text: str) -> dict[str, list[Written]]:
        if text not in self._parsed:
            index = self._parsed[text] = {}
            for call in calls_in(text):
                index.setdefault(call.callee.rpartition(".")[2], []).append(call)
        return self._parsed[text]


def _mentioning(programs: Sequence[str], name: str) -> list[str]:
    counts = {text: count for text in programs if (count := text.count(name))}
    return sorted(counts, key=lambda text: -counts[text])[:_MAX_FILES]


def _program(file: Path, path: str) -> str:
    code = path.endswith(".py") and is_test(path)
    if code or path.endswith((".py", ".md", ".rst", ".txt")):
        with suppress(OSError):
            if os.path.getsize(file) < 2 * MIB:
                text = file.read_text("utf-8-sig", errors="replace")
                return text if code else doctest_source(text) if ">>>" in text else ""
    return ""
