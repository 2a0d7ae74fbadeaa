"""A request as it is drafted, and how drafts are spelt in TOML."""

import json
import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Draft:
    """One `[[compose.requests]]` table.

    Attributes:
        settings: Its keys but the name and the path.
        note: A comment to go above it.
        lacks: Why it cannot be sent as it stands. If there is a reason, it is commented out.
    """

    name: str
    path: str
    settings: dict[str, Any] = field(default_factory=dict)
    note: str = ""
    lacks: str = ""

    def lines(self) -> list[str]:
        method = {"method": self.settings.get("method")}
        table = {"name": self.name, **method, "path": self.path, **self.settings}
        lines = ["[[compose.requests]]"]
        lines += [f"{key} = {toml(value)}" for key, value in table.items() if _is_set(key, value)]
        if self.lacks:
            return [*comment(f"This {self.lacks}."), *(f"# {line}" for line in lines)]
        return [*comment(self.note), *lines]


def _is_set(key: str, value: object) -> bool:
    return bool(value) or (key in ("json", "form") and value is not None)


def comment(text: str) -> list[str]:
    printable = "".join(each if each.isprintable() else " " for each in text)
    return [
        f"# {line}"
        for line in textwrap.wrap(printable, 98, break_long_words=False, break_on_hyphens=False)
    ]


def toml(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{_key(key)} = {toml(item)}" for key, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml, value))}]"
    if isinstance(value, str) and '"' in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    # Text, numbers and booleans are spelt in TOML as they are in JSON.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else toml(key)


def literal(text: str) -> str:
    """Return a template that stands for just this text."""
    return re.sub(
        r"\$\{|\{[^\W\d][\w-]*\}", lambda m: "$${" if m[0] == "${" else f"{{{m[0]}}}", text
    )


def snake_case(text: str) -> str:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", text)
    return "_".join(re.findall(r"[^\W_]+", spaced)).lower()[:80]


def selector(steps: tuple[str, ...]) -> str:
    """Return the path of a field in a JSON answer."""
    return "json" + "".join(
        f".{step}" if re.fullmatch(r"[\w@$-]+", step) else f'["{step}"]' for step in steps
    )
