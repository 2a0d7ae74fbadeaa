"""Lets a test file load although a library that only some of its tests need is not installed."""

import ast
import builtins
import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..layout import is_test_file
from ..syntax import IMPORTS, parse


class Absent:
    """While it is entered, such an import gives a stand-in.

    Attributes:
        used: The library that was last used. A run that uses one is no evidence.
    """

    def __init__(self, checkout: str) -> None:
        self.used = ""
        self._checkout = checkout + os.sep
        plain = builtins.__import__

        def importing(name: str, *args: Any, **kwargs: Any) -> Any:
            try:
                return plain(name, *args, **kwargs)
            except ModuleNotFoundError as error:
                package = name.partition(".")[0]
                if (
                    error.name == package
                    and self._is_unguarded(sys._getframe(1))
                    and not find_spec(package)
                ):
                    return _Nothing(self, package)
                raise

        self._plain, self._importing = plain, importing

    def __enter__(self) -> None:
        builtins.__import__ = self._importing

    def __exit__(self, *_: object) -> None:
        builtins.__import__ = self._plain

    def _is_unguarded(self, frame: Any) -> bool:
        """Whether this is a test file's own import, whose failure it does not expect."""
        file = frame.f_code.co_filename
        if not file.startswith(self._checkout) or not is_test_file(
            file.removeprefix(self._checkout)
        ):
            return False
        tree = parse(Path(file).read_bytes()) or ast.Module([], [])
        return any(isinstance(s, IMPORTS) and s.lineno == frame.f_lineno for s in tree.body)


class _Nothing:
    __all__: tuple[str, ...] = ()

    def __init__(self, owner: Absent, package: str) -> None:
        self._owner, self._package = owner, package

    def __call__(self, *args: object, **kwargs: object) -> "_Nothing":
        self._owner.used = self._package
        return self

    def __getattr__(self, name: str) -> "_Nothing":
        if name.startswith(("_", "pytest")):
            raise AttributeError(name)
        return self()

    def __mro_entries__(self, bases: object) -> tuple[type, ...]:
        return ()

    __getitem__ = __or__ = __ror__ = __call__
    __iter__ = None
