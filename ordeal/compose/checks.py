"""Finding the function behind `check = "module:function"`, and the name behind a function."""

import sys
from collections.abc import Callable
from functools import reduce
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any

from ..core.errors import ConfigError
from .request import Request

if TYPE_CHECKING:
    from ..net.http import Response

Predicate = Callable[["Response"], object]

_importing = RLock()


def check_name(check: object) -> str | None:
    """Return "module:function" for a function that another process could import, or else None."""
    module, name = getattr(check, "__module__", "__main__"), getattr(check, "__qualname__", "")
    found = reduce(
        lambda at, step: getattr(at, step, None), name.split("."), sys.modules.get(module)
    )
    return f"{module}:{name}" if module != "__main__" and found is check else None


def load_check(request: Request, folder: Path) -> Predicate | None:
    """Return a request's predicate. A module beside the config wins over an installed one."""
    if not isinstance(request.check, str):
        return request.check
    module, _, name = request.check.partition(":")
    try:
        with _importing:
            found: Any = reduce(getattr, name.split("."), _import_from(folder, module))
    except (Exception, SystemExit) as error:
        raise ConfigError(
            f"request {request.name!r}: check {request.check!r} cannot be loaded: "
            f"{type(error).__name__}: {error}"
        ) from None
    if not callable(found):
        raise ConfigError(f"request {request.name!r}: check {request.check!r} is not a function.")
    predicate: Predicate = found
    return predicate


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
