"""Keeping the environment's secrets out of evidence.

A secret itself becomes `${VARIABLE}`, which a guard fills in again. An encoding or a piece of it
becomes `<from VARIABLE>`. Values are hidden before they are spelt, since spelling cuts them short.
"""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from ...core.secrets import Scrubber, is_public, named_secrets
from ..observe.observation import Observation
from ..observe.snapshot import thaw
from ..values.terms import Term, packed, walk

_SHORTEST = 4
_INSIDE = 6  # A shorter secret is hidden only where it is a whole value.
_PIECE = 8
# What a key looks like, whatever its variable is called.
_KEY = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?:https?://\S+|[\w+=-][\w+=./-]{15,})")
_REFERENCE = re.compile(r"\$\{([^{}]+)\}")
_WHOLE_REFERENCE = re.compile(r"'\$\{(\w+)\}'")


def secrets_of() -> dict[str, str]:
    """Return the secrets by label: a variable's name, or `NAME:password` for a part of a URL."""
    environment = os.environ.copy()
    found = {n: v for n, v in environment.items() if _KEY.fullmatch(v) and not is_public(v)}
    for name, secret in named_secrets(environment):
        found[name] = environment[name]
        if secret != environment[name]:
            found[f"{name}:password"] = secret
    return {label: secret for label, secret in found.items() if len(secret) >= _SHORTEST}


def lacking(labels: Iterable[str], known: Mapping[str, str]) -> str:
    """Say which variables a guard needs and does not have, if any."""
    unset = dict.fromkeys(label.partition(":")[0] for label in labels if label not in known)
    return f"it needs a secret. Set {', '.join(unset)} in the environment." if unset else ""


class Secrets:
    def __init__(self, by_label: Mapping[str, str]) -> None:
        self._values = dict(by_label)
        self._labels = {secret: label for label, secret in sorted(by_label.items(), reverse=True)}
        long = sorted((s for s in self._labels if len(s) >= _INSIDE), key=len, reverse=True)
        self._exact = re.compile("|".join(map(re.escape, long)) or "(?!)")
        self._altered = Scrubber()
        for secret in long:
            label = self._labels[secret]
            if f"{label}:password" in by_label:  # The rest of that URL is no secret.
                continue
            for form in (
                secret,
                secret.upper(),
                secret.lower(),
                secret[::-1],
                secret.encode(errors="replace").hex(),
            ):
                self._altered.add(form, f"<from {label}>")
        self._pieces = {
            form[start : start + _PIECE]: self._labels[secret]
            for secret in long
            if len(secret) >= 2 * _PIECE and "://" not in secret and len(secret) < 10_000
            for form in (secret, secret.upper(), secret.lower())
            for start in range(len(form) - _PIECE + 1)
        }

    def text(self, text: str) -> str:
        if text in self._labels:
            return f"${{{self._labels[text]}}}"
        if len(text) < _INSIDE or not self._values:
            return text
        text = self._exact.sub(lambda found: f"${{{self._labels[found[0]]}}}", text)
        return self._without_pieces(self._altered.scrub(text))

    def _without_pieces(self, text: str) -> str:
        kept, end = [], 0
        for start in range(len(text) if self._pieces else 0):
            if label := self._pieces.get(text[start : start + _PIECE]):
                if start >= end:
                    kept += [text[end:start], f"<from {label}>"]
                end = start + _PIECE
        return "".join(kept) + text[end:]

    def hide(self, term: Term) -> Term:
        return _each_text(term, self.text) if self._values else term

    def observation(self, seen: Observation) -> Observation:
        def frozen(value: bytes) -> bytes:
            return packed(self.hide(thaw(value))) if self._values else value

        after = tuple((self.text(label), frozen(value)) for label, value in seen.after)
        return seen._replace(value=frozen(seen.value), after=after)

    def reveal(self, term: Term) -> Term:
        return _each_text(term, self._filled)

    def _filled(self, text: str) -> str:
        return _REFERENCE.sub(lambda found: self._values.get(found[1], found[0]), text)

    def hide_json(self, data: Any) -> Any:
        return _each_string(data, self.text)

    def reveal_json(self, data: Any) -> Any:
        return _each_string(data, self._filled)

    def needed_by(self, terms: Iterable[Term]) -> list[str]:
        """Return the labels that hidden terms refer to."""
        texts = (part for term in terms for part in walk(term) if type(part) in (str, bytes))
        found = (
            label
            for text in texts
            for label in re.findall(r"(?:\$\{|<from )([^{}<>]+)[}>]", str(text))
        )
        return sorted(self._values.keys() & set(found))

    def as_code(self, call: str) -> str:
        """Spell an argument that is a secret as the look-up of its variable."""
        return _WHOLE_REFERENCE.sub(
            lambda found: f"os.environ[{found[1]!r}]" if found[1] in self._values else found[0],
            call,
        )


def _each_text(term: Term, change: Callable[[str], str]) -> Term:
    if type(term) is str:
        return change(term)
    if type(term) is bytes:
        return change(term.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    if type(term) is not tuple or term[0] == "array":
        return term
    tag, head, items = term
    head = change(head) if tag in ("note", "kw") else head
    if tag == "drawn":  # The choices behind it could spell the value out.
        return _each_text(items[0], change)
    return tag, head, tuple(_each_text(item, change) for item in items)


def _each_string(data: Any, change: Callable[[str], str]) -> Any:
    """The same for JSON in the tagged encoding."""
    if isinstance(data, dict):
        if isinstance(digits := data.get("$bytes"), str):
            with suppress(ValueError):
                return {"$bytes": _each_text(bytes.fromhex(digits), change).hex()}
        return {change(key): _each_string(value, change) for key, value in data.items()}
    if isinstance(data, list):
        return [_each_string(item, change) for item in data]
    return change(data) if isinstance(data, str) else data
