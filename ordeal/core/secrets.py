"""Telling which values are secrets, by their name or their origin, and removing them from text."""

import html
import json
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from functools import lru_cache
from urllib.parse import quote, quote_plus, unquote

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
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/]+)@")
_URL_TOKEN = re.compile(r"://([^\s/:@]{16,})@")  # As in a Sentry DSN.
_SHELL_FOLDERS = ("PWD", "OLDPWD")
_SWITCHES = ("", "0", "1", "true", "false", "yes", "no", "on", "off")

_SHORTEST_SECRET = 8
_WORD = r"[a-z][a-z_-]{0,19}\d{0,2}"
_LOCAL_HOST = rf"(?:{_WORD}|127(?:\.\d+){{3}}|0\.0\.0\.0|\[::1?\]|host\.docker\.internal)"
_PATH = r"(?:/\.?[a-z][a-z_.-]{0,19}\d{0,2})"
_PUBLIC = re.compile(
    rf"""
      (?i:localhost|production|development|postgres(ql)?|disabled|critical|standalone)
    | 127(\.\d+){{3}} | host\.docker\.internal
    | {_LOCAL_HOST}:\d{{1,5}}
    | [a-z][a-z\d+]*://({_WORD}@)?{_LOCAL_HOST}(:\d{{1,5}})?({_PATH}|/\d\d?)*/?
    | (sqlite://?/?|\.{{0,2}}){_PATH}+/?
    | v?\d{{1,4}}(\.\d{{1,4}}){{1,2}}(-[a-z]+)?
    | (Africa|America|Asia|Australia|Europe|Pacific)/[A-Za-z_]+
    | [a-z]{{2}}_[A-Z]{{2}}\.(?i:utf-?8)
    """,
    re.VERBOSE,
)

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


def is_public(value: str) -> bool:
    """Whether a value is too short to be a key, or is plainly a setting.

    Settings are local addresses with no password, plain paths, versions, time zones, locales and
    a few words such as "production". An address elsewhere may be a webhook, which is a secret.
    """
    value = value.strip()
    return len(value) < _SHORTEST_SECRET or (len(value) < 200 and bool(_PUBLIC.fullmatch(value)))


def named_secrets(
    environment: Mapping[str, str], *, by_origin: bool = False
) -> Iterator[tuple[str, str]]:
    """Yield (variable, secret) for credential-shaped variables and the credentials inside URLs.

    Args:
        by_origin: The variables come from where secrets are kept, such as `.env`. Every value that
            is not public is then a secret too, whatever its name.
    """
    for name, value in environment.items():
        if name in _SHELL_FOLDERS or value.lower() in _SWITCHES:
            continue
        if credential_shaped(name) or (by_origin and not is_public(value)):
            yield name, value
        for part in (*_URL_PASSWORD.findall(value), *_URL_TOKEN.findall(value)):
            yield name, unquote(part)


def secrets_in(environment: Mapping[str, str], *, by_origin: bool = False) -> Iterator[str]:
    """Yield the secrets of `named_secrets`, without their variables."""
    return (secret for _, secret in named_secrets(environment, by_origin=by_origin))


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
        self._known: dict[str, str] = {}  # Each secret, and what stands in its place.
        self._pending: list[str] = []
        self._short: dict[str, str] = {}
        # Indexed by their first characters, so that the cost does not grow with their number.
        self._long: dict[str, set[int]] = {}
        self._spellings: dict[str, str] = {}

    def add(self, secret: str, placeholder: str = REDACTED) -> None:
        """Remember a secret, and the text that is to stand in its place."""
        if secret not in self._known and secret.strip() and secret != REDACTED:
            self._known[secret] = placeholder
            self._pending.append(secret)

    def add_header(self, value: str) -> None:
        """Remember a credential header, and the parts of it that may turn up alone."""
        self.add(value)
        for part in (*_SCHEME.findall(value), *re.findall(r'=\s*"?([^;,"]{6,})', value)):
            self.add(part)

    def copy(self) -> "Scrubber":
        twin = Scrubber()
        twin._known, twin._pending = dict(self._known), list(self._known)
        return twin

    def scrub(self, text: str) -> str:
        """Replace every known secret."""
        while self._pending:
            secret = self._pending.pop()
            for spelling in _spellings(secret):
                if len(spelling) < _SHORT:
                    self._short[spelling] = self._known[secret]
                else:
                    self._spellings[spelling] = self._known[secret]
                    self._long.setdefault(spelling[:_SHORT], set()).add(len(spelling))
        spans = [
            (start, start + size, placeholder)
            for start in range(len(text) if self._long else 0)
            for size in self._long.get(text[start : start + _SHORT], ())
            if (placeholder := self._spellings.get(text[start : start + size])) is not None
        ]
        for short, placeholder in self._short.items():
            if short in text:
                alone = rf"(?:(?<![^\W_])|(?<=%..)){re.escape(short)}(?![^\W_])"
                spans += ((*match.span(), placeholder) for match in re.finditer(alone, text))
        return _blank(text, spans)

    def scrub_output(self, text: str) -> str:
        """Replace known secrets, and also what a service's own output labels as one."""
        text = _USERINFO.sub(rf"\1{REDACTED}", self.scrub(text))
        spans = [
            (*match.span(1), REDACTED) for match in _SCHEME.finditer(text) if len(match[1]) >= 12
        ]
        for match in _LABELLED.finditer(text):
            if credential_shaped(match[1]):
                scheme = _SCHEME.match(text, match.start(2))
                end = scheme.end() if scheme else match.start(2) + len(match[2].rstrip())
                spans.append((match.start(2), end, REDACTED))
        return _blank(text, spans)


def _blank(text: str, spans: list[tuple[int, int, str]]) -> str:
    pieces, position = [], 0
    for start, end, placeholder in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= position:
            pieces += [text[position:start], placeholder]
        position = max(position, end)
    return "".join(pieces) + text[position:]
