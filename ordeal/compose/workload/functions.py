"""Finding the function behind "module:function", and the name behind a function."""

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import reduce
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder
from pathlib import Path
from threading import RLock
from typing import Any, Literal

from ...core.errors import ConfigError
from ...net.response import Response
from .request import Request

_importing = RLock()


class Predicate:
    """A request's `check`. One that takes a second argument is given the state too."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        try:
            inspect.signature(function).bind(None)
            self.reads_state = False
        except TypeError:
            self.reads_state = True
        except ValueError:  # A built-in that publishes no signature.
            self.reads_state = False

    def __call__(self, response: Response, state: Mapping[str, object]) -> object:
        return self._function(response, state) if self.reads_state else self._function(response)


def function_name(function: object) -> str | None:
    """Return "module:function" for a function that another process could import, or else None."""
    module = getattr(function, "__module__", "__main__")
    name = getattr(function, "__qualname__", "")
    found = reduce(
        lambda at, step: getattr(at, step, None), name.split("."), sys.modules.get(module)
    )
    return f"{module}:{name}" if module != "__main__" and found is function else None


def load_function(
    request: Request, key: Literal["check", "call"], folder: Path
) -> Callable[..., object]:
    """Return a request's function. A module beside the config wins over an installed one."""
    found: Any = getattr(request, key)
    place = f"request {request.name!r}: {key} {found!r}"
    if isinstance(found, str):
        module, _, name = found.partition(":")
        try:
            with _importing:
                found = reduce(getattr, name.split("."), _import_from(folder, module))
        except (Exception, SystemExit) as error:
            raise ConfigError(
                f"{place} cannot be loaded: {type(error).__name__}: {error}"
            ) from None
    if not callable(found):
        raise ConfigError(f"{place} is not a function.")
    function: Callable[..., object] = found
    return function


def _import_from(folder: Path, module: str) -> object:
    invalidate_caches()
    top = module.partition(".")[0]
    local = PathFinder.find_spec(top, [str(folder)])

    def take_loaded() -> dict[str, Any]:
        names = [name for name in sys.modules if name.partition(".")[0] == top]
        return {name: sys.modules.pop(name) for name in names}

    # Two projects in one process may each have a `checks.py`, so a local module is loaded afresh
    # and is not left behind.
    loaded = getattr(sys.modules.get(top), "__spec__", None)
    private = local is not None and (loaded is None or loaded.origin != local.origin)
    others = take_loaded() if private else {}
    writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, str(folder))
    try:
        return import_module(module)
    finally:
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = writes
        if private:
            take_loaded()
            sys.modules.update(others)
