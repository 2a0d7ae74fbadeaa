"""Reading `ordeal.toml`."""

import tomllib
from typing import Any

from .errors import ConfigError, did_you_mean
from .files import MIB, StrPath, read_text
from .validate import check_depth

MAX_CONFIG_BYTES = 4 * MIB
SECTIONS = ("compose", "diff", "breaker")


def load_toml(path: StrPath) -> dict[str, dict[str, Any]]:
    """Return the file's tables, each of which belongs to one engine."""
    text = read_text(path, limit=MAX_CONFIG_BYTES)
    try:
        data = tomllib.loads(text)
    except ValueError as error:  # Besides bad syntax, an integer too long to convert.
        raise ConfigError(f"{path}: not valid TOML: {error}") from None
    except RecursionError:
        raise ConfigError(f"{path}: nested too deeply") from None
    check_depth(data, str(path))
    for name, table in data.items():
        if not isinstance(table, dict):
            raise ConfigError(f"{path}: {name} must stand under a table, such as [compose].")
        if name not in SECTIONS:
            raise ConfigError(f"{path}: [{name}] is not known. {did_you_mean(name, SECTIONS)}")
    return data


def load_section(path: StrPath, name: str) -> dict[str, Any]:
    """Return one table, which must be there."""
    data = load_toml(path)
    if name not in data:
        raise ConfigError(f"{path}: there is no [{name}] table.")
    return data[name]
