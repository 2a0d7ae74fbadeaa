"""Telling what looks like a credential, and removing secrets from text by their value."""

import html
import json
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from functools import lru_cache
from urllib.parse import quote, quote_plus

REDACTED = "<redacted>"

_ANYWHERE = re.compile(r"password|passwd|passphrase|secret(?!ar)|credential")
_LAST_WORDS = re.compile(
    r"(token|apikey|authorization|cookie|jwt|bearer|sessionid|sessid)s?$"
    r"|(^|_)(auth|pwd|pass|otp|pin|sid|csrf|xsrf|session_id|authentication(_info)?"
    r"|(api|access|private|session|auth|signing|license|subscription|encryption)_?keys?)$"
)
# These end like a credential, but are counts, cursors or settings.
_HARMLESS = re.compile(
    r"(^|_)(max|min|num|total|prompt|completion|input|output|page|has|is|use|requires?)_"
    r"|_(method|required|enabled|length|policy|type|file)$"
)
_LABELLED = re.compile(
    r"""(?<![\w-])([\w-]{3,64})["']?\s?[=:]\s?["']?(?=([^\s"'&;,}]{1,4096} ?))"""
)
_SCHEME = re.compile(r"(?i)\b(?:bearer|basic|token) +([\w.~+/=-]+)")
_USERINFO = re.compile(r"(://[^\s/:@]*:)[^\s/]+(?=@)")

# A shorter value is removed only where it stands alone, or "1" would be cut out of every number.
_SHORT = 6


@lru_cache(maxsize=4096)
def credential_shaped(name: str) -> bool:
    """Whether a field, header or variable of this name is likely to hold a credential."""
    words = re.sub(r"\W+", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)).lower().strip("_")
    return bool(_ANYWHERE.search(words) or _LAST_WORDS.search(words)) and not _HARMLESS.search(
        words
    )


def credentials_in(value: object, *, inside: bool = False) -> Iterator[str]:
    """Yield what a JSON value holds under credential-shaped keys."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from credentials_in(item, inside=inside or credential_shaped(key))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from credentials_in(item, inside=inside)
    elif inside and (isinstance(value, str) or (isinstance(value, int) and value >= 1000)):
        yield str(value)  # A smaller number is a count, as in "tokens": 10, and not a PIN.


def _spellings(secret: str) -> Iterator[str]:
    """Yield the ways in which a program is likely to echo a value."""
    raw = secret.encode(errors="replace")
    for text in (quote(raw, safe=""), quote(raw), quote_plus(raw), quote(raw, safe="!*'()")):
        yield text
        yield re.sub(r"%..", lambda escape: escape[0].lower(), text)
    for text in (json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]):
        yield from (text, text.replace("/", r"\/"), json.dumps(text)[1:-1])
    yield from (secret, repr(secret)[1:-1], repr(raw)[2:-1], html.escape(secret))
    yield raw.decode("latin-1")
    yield from (line for line in secret.splitlines() if len(line) >= _SHORT)
    # Inside a longer base64 text a value begins at one of three offsets, and the characters at
    # its two ends also depend on its neighbours.
    inner = [
        b64encode(bytes(shift) + raw).decode()[(8 * shift + 5) // 6 : 8 * (shift + len(raw)) // 6]
        for shift in range(3)
    ]
    for text in (b64encode(raw).decode(), *(text for text in inner if len(text) >= _SHORT)):
        yield from (text, text.translate({43: "-", 47: "_"}), quote(text, safe=""))


class Scrubber:
    """Remembers secrets, and removes them from text in all their usual encodings."""

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._pending: list[str] = []
        self._short: set[str] = set()
        # Indexed by their first characters, so that the cost does not grow with their number.
        self._long: dict[str, set[int]] = {}
        self._spellings: set[str] = set()

    def add(self, secret: str) -> None:
        if secret not in self._known and secret.strip() and secret != REDACTED:
            self._known.add(secret)
            self._pending.append(secret)

    def add_header(self, value: str) -> None:
        """Remember a credential header, and the parts of it that may turn up alone."""
        self.add(value)
        for part in (*_SCHEME.findall(value), *re.findall(r'=\s*"?([^;,"]{6,})', value)):
            self.add(part)

    def copy(self) -> "Scrubber":
        twin = Scrubber()
        twin._known, twin._pending = set(self._known), list(self._known)
        return twin

    def scrub(self, text: str) -> str:
        """Replace every known secret."""
        while self._pending:
            for spelling in _spellings(self._pending.pop()):
                if len(spelling) < _SHORT:
                    self._short.add(spelling)
                else:
                    self._spellings.add(spelling)
                    self._long.setdefault(spelling[:_SHORT], set()).add(len(spelling))
        spans = [
            (start, start + size)
            for start in range(len(text) if self._long else 0)
            for size in self._long.get(text[start : start + _SHORT], ())
            if text[start : start + size] in self._spellings
        ]
        for short in self._short:
            if short in text:
                alone = rf"(?:(?<![^\W_])|(?<=%..)){re.escape(short)}(?![^\W_])"
                spans += (match.span() for match in re.finditer(alone, text))
        return _blank(text, spans)

    def scrub_output(self, text: str) -> str:
        """Replace known secrets, and also what a service's own output labels as one."""
        text = _USERINFO.sub(rf"\1{REDACTED}", self.scrub(text))
        spans = [match.span(1) for match in _SCHEME.finditer(text) if len(match[1]) >= 12]
        for match in _LABELLED.finditer(text):
            if credential_shaped(match[1]):
                scheme = _SCHEME.match(text, match.start(2))
                end = scheme.end() if scheme else match.start(2) + len(match[2].rstrip())
                spans.append((match.start(2), end))
        return _blank(text, spans)


def _blank(text: str, spans: list[tuple[int, int]]) -> str:
    pieces, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += [text[position:start], REDACTED]
        position = max(position, end)
    return "".join(pieces) + text[position:]
