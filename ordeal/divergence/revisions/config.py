"""The `[diff]` table of `ordeal.toml`."""

import math
import os
import re
from pathlib import Path
from typing import Any, Protocol

from ...core.errors import ConfigError
from ...core.files import StrPath
from ..contain import Allow
from ..options import Options

_OPTIONS = (
    "max_examples",
    "replay_attempts",
    "seed",
    "timeout",
    "max_memory_mb",
    "max_items",
    "rtol",
    "atol",
    "compare_output",
    "allow",
    "ignore",
)
MAX_TIME = 60.0
NAMED = ("normalize", "compare", "strategies")


class Acceptance(Protocol):
    """An entry of `accept`."""

    name: str
    id: str
    reason: str


def check_max_time(seconds: object) -> None:
    if (
        isinstance(seconds, bool)
        or not isinstance(seconds, int | float)
        or not 0 < seconds < math.inf
    ):
        raise ConfigError(f"max_time is {seconds!r}, but must be seconds, above 0.")


def load_config(path: StrPath | None, here: Path, root: Path) -> dict[str, Any]:
    """Return the keys that are set. With no `path`, look in `here` and above it, up to `root`."""
    if path is None:
        folders = (folder for folder in (here, *here.parents) if folder.is_relative_to(root))
        path = next((f / "ordeal.toml" for f in folders if (f / "ordeal.toml").is_file()), None)
        if path is None:
            return {}
    # Imported only here: most runs have no file, and every one of them waits for its imports.
    from ...core.toml import load_toml
    from ...core.validate import convert
    from .table import DiffTable

    data = load_toml(path).get("diff", {})
    table = convert(data, DiffTable, source=str(path), key="diff")
    config = {key: getattr(table, key) for key in data}
    for key in NAMED:
        if key in config and not re.fullmatch(r"\w+(\.\w+)*:\w+", config[key]):
            raise ConfigError(
                f'{path}: diff.{key} is {config[key]!r}, but must be like "tests.helpers:{key}".'
            )
    folder = Path(path).resolve().parent
    if (
        os.sep in config.get("python", "")
        or Path(folder, config.get("python", os.devnull)).is_dir()
    ):
        config["python"] = os.path.join(folder, os.path.expanduser(config["python"]))
    try:
        config["allow"] = Allow.parse(config.get("allow"), folder)
        check_max_time(config.get("max_time", MAX_TIME))
        Options(**options_in(config))
    except ConfigError as error:
        raise ConfigError(f"{path}: diff.{error}") from None
    return config


def options_in(config: dict[str, Any]) -> dict[str, Any]:
    return {key: config[key] for key in _OPTIONS if key in config}
