"""What containment is told, and what it reports. All of it is plain data."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Literal, NamedTuple

from ...core.errors import ConfigError, did_you_mean

Code = Literal["write", "database", "command", "network", "signal", "system"]

LANDLOCK, NAMESPACES, SECCOMP = "Landlock", "namespaces", "seccomp"

# For each code: how it is worded, and the list of `Allow` that lifts it.
_WORDS: dict[Code, tuple[str, str]] = {
    "write": ("changing", "paths"),
    "database": ("using the database", "paths"),
    "command": ("running", "commands"),
    "network": ("reaching", "hosts"),
    "signal": ("acting on", ""),
    "system": ("calling", ""),
}


@dataclass(frozen=True)
class Allow:
    """What compared code may use all the same.

    Attributes:
        paths: Files, folders and unix sockets.
        commands: Programs, by name or path.
        hosts: Each a `host`, or a `host:port`.
    """

    paths: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()

    @classmethod
    def parse(cls, value: object, base: "str | os.PathLike[str]" = ".") -> "Allow":
        """Check what a user gave. Relative paths start from `base`."""
        if value is None or isinstance(value, cls):
            return value or cls()
        known = [field.name for field in fields(cls)]
        if not isinstance(value, Mapping):
            raise ConfigError(f"allow is {value!r}, but must be a table of {', '.join(known)}.")
        lists: dict[str, tuple[str, ...]] = {}
        for key, items in value.items():
            if key not in known:
                raise ConfigError(f"allow.{key} is not a setting. {did_you_mean(key, known)}")
            if not isinstance(items, list | tuple | set | frozenset):
                raise ConfigError(f"allow.{key} is {items!r}, but must be a list.")
            lists[key] = tuple(_entry(key, item, base) for item in items)
        return cls(**lists)

    def __or__(self, other: "Allow") -> "Allow":
        return Allow(
            tuple(dict.fromkeys(self.paths + other.paths)),
            tuple(dict.fromkeys(self.commands + other.commands)),
            tuple(dict.fromkeys(self.hosts + other.hosts)),
        )


def _entry(key: str, item: object, base: "str | os.PathLike[str]") -> str:
    text = os.fspath(item) if isinstance(item, os.PathLike) else item
    if not isinstance(text, str) or not text.strip() or "\0" in text:
        raise ConfigError(f"allow.{key} has {item!r}, but each entry must be a name.")
    if key == "hosts":
        try:
            split_host(text)
        except ValueError:
            raise ConfigError(
                f"allow.hosts has {text!r}, which is neither a host nor a host:port."
            ) from None
    elif key == "paths" or os.sep in text:
        return os.path.abspath(os.path.join(base, os.path.expanduser(text)))
    return text


def split_host(text: str) -> tuple[str, int | None]:
    """Read `host`, `host:port`, `::1` or `[::1]:port`."""
    from urllib.parse import urlsplit

    bare = text.count(":") > 1 and "[" not in text
    parts = urlsplit(f"//[{text}]" if bare else f"//{text}")
    if not parts.hostname or parts.path or any(mark in text for mark in " *@?#"):
        raise ValueError(text)
    return parts.hostname, parts.port


class Folders(NamedTuple):
    """The private folders, by their real paths."""

    home: str
    temp: str
    checkout: str = ""

    @classmethod
    def under(cls, root: "str | os.PathLike[str]", checkout: str = "") -> "Folders":
        """Make a home and a temporary folder in `root`."""
        home, temp = (os.path.realpath(os.path.join(root, name)) for name in ("home", "tmp"))
        for folder in (home, temp):
            os.makedirs(folder, exist_ok=True)
        return cls(home, temp, checkout and os.path.realpath(checkout))

    @property
    def all(self) -> tuple[str, ...]:
        return tuple(filter(None, self))


class Refusal(NamedTuple):
    """One act that was not let through."""

    code: Code
    target: str

    def __str__(self) -> str:
        return f"{_WORDS[self.code][0]} {self.target}"

    @property
    def advice(self) -> str:
        """The setting that would permit it, if there is one."""
        key = "paths" if self.code == "network" and self.target[:1] == os.sep else ""
        key = key or _WORDS[self.code][1]
        return f"allow.{key}" if key and not self.target.startswith("@") else ""


class Refused(BaseException):
    """Stops a call, as `except Exception` does not catch it. Its argument is the `Refusal`."""


class Acts(NamedTuple):
    """What a stretch of compared code tried.

    Attributes:
        touched: The paths in the private folders that it wrote, made, removed or renamed.
    """

    refused: tuple[Refusal, ...] = ()
    touched: frozenset[str] = frozenset()


class Enforcement(NamedTuple):
    """What the kernel does, besides the audit hooks that are always there."""

    mechanisms: tuple[str, ...] = ()

    @property
    def kind(self) -> Literal["kernel", "hooks"]:
        return "kernel" if LANDLOCK in self.mechanisms or NAMESPACES in self.mechanisms else "hooks"

    @property
    def holds_calls(self) -> bool:
        """Some system calls wait for a monitor. A signal without SA_RESTART makes them fail."""
        return SECCOMP in self.mechanisms

    @property
    def line(self) -> str:
        if self.kind == "kernel":
            return f"Contained by the kernel ({', '.join(self.mechanisms)})."
        if self.mechanisms:
            return "Contained by Python's audit hooks and seccomp."
        return "Contained by Python's audit hooks, which do not see what C libraries do."
