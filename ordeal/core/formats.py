"""Versioned JSON files: reading them, bringing them up to date, and hashing them.

Every file is an object whose "schema" is "NAME/vN". A released version never changes. A change is
a new version, with a migration from the one before it.
"""

import json
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import msgspec

from .errors import ConfigError
from .files import MIB, StrPath, read_bytes
from .hashing import sha256_hex
from .validate import MAX_DEPTH, check_depth, convert, refuse_unknown_keys

T = TypeVar("T")

_sorted = msgspec.json.Encoder(order="sorted")


class WrongFormat(ConfigError):
    """The file is JSON, but of another format than the one asked for."""


class NewerFormat(ConfigError):
    """The file was written by a later release."""


def load_json(
    data: bytes | str, source: str, *, max_bytes: int = 64 * MIB, max_depth: int = MAX_DEPTH
) -> Any:
    """Parse strict JSON: no repeated key and no number that is not finite. A BOM may lead it."""
    _check_size(data, source, max_bytes)
    try:
        parsed = json.loads(
            data.removeprefix("\ufeff") if isinstance(data, str) else data,
            object_pairs_hook=_without_repeats,
            parse_constant=_finite,
            parse_float=_finite,
        )
    except ValueError as error:
        raise _not_json(data, source, error) from None
    except RecursionError:
        raise _too_deep(source) from None
    check_depth(parsed, source, max_depth)
    return parsed


def schema_of(data: bytes, source: str) -> str:
    """Return a JSON file's "schema", or "" if it has none. The rest is skipped, not built."""
    try:
        return msgspec.json.decode(data.removeprefix(BOM_UTF8), type=_Versioned).schema
    except msgspec.ValidationError:
        return ""
    except (msgspec.DecodeError, UnicodeError):
        # The standard parser names the line, and takes an escaped half of a character.
        return _schema(load_json(data, source, max_bytes=len(data), max_depth=1000))
    except RecursionError:
        raise _too_deep(source) from None


def canonical_json(data: object) -> str:
    """Spell JSON data in one way, whatever its layout and the order of its keys were."""
    return json.dumps(data, sort_keys=True, separators=(",", ":"), allow_nan=False)


def canonical_struct(value: object) -> bytes:
    """Encode a typed value with its keys and fields in order."""
    return _sorted.encode(value)


def whole_numbers(data: Any) -> Any:
    """Return JSON data with 5.0 as 5, as some formatters write it."""
    if isinstance(data, dict):
        return {key: whole_numbers(item) for key, item in data.items()}
    if isinstance(data, list):
        return [whole_numbers(item) for item in data]
    return int(data) if isinstance(data, float) and data.is_integer() else data


@dataclass(frozen=True)
class Version:
    """One version of a format.

    Attributes:
        kind: The Struct or dataclass that holds a whole file, with its `schema` field.
        upgrade: Turns a `kind` into the next version's. The newest has none.
        canonical: The bytes to hash, given a `kind`. By default `canonical_json` of the file.
    """

    kind: type
    upgrade: Callable[[Any], object] | None = None
    canonical: Callable[[Any], bytes] | None = None


@dataclass(frozen=True)
class Loaded(Generic[T]):
    """A file's content.

    Attributes:
        value: In the newest version.
        version: The file's own version, from 1.
        stored: In that version.
    """

    value: T
    version: int
    stored: Any
    _canonical: Callable[[], bytes | str]

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the file in its own version. Layout and migrations do not change it."""
        return sha256_hex(self._canonical())


@dataclass(frozen=True)
class Format(Generic[T]):
    """A kind of file, with every version that was ever released. `T` is the newest one's type.

    Attributes:
        name: The schema without its version, such as "ordeal.compose-trace".
        noun: What errors call it, such as "trace".
        versions: Version 1 first.
        bulk: Decode straight into the Structs, several times faster. Repeated keys then go unseen,
            a field typed `Any` needs `check_depth`, and every version needs `canonical`.
        closed: Refuse keys that its dataclasses lack, since writing it again would drop them.
    """

    name: str
    noun: str
    versions: tuple[Version, ...]
    max_bytes: int = 64 * MIB
    max_depth: int = MAX_DEPTH
    bulk: bool = False
    closed: bool = False

    @property
    def schema(self) -> str:
        """The newest version's schema, which is the one to write."""
        return f"{self.name}/v{len(self.versions)}"

    def claims(self, schema: str) -> bool:
        """Whether a schema is of this format, in any version."""
        return schema.startswith(f"{self.name}/")

    def read(self, path: StrPath) -> Loaded[T]:
        return self.decode(read_bytes(path, limit=self.max_bytes), str(path))

    def decode(self, data: bytes, source: str) -> Loaded[T]:
        """Validate a file's content and bring it up to date. `source` names it in errors."""
        parsed = None
        if self.bulk:
            number, stored = self._decode_bulk(data, source)
        else:
            parsed = load_json(data, source, max_bytes=self.max_bytes, max_depth=self.max_depth)
            number = self._number(_schema(parsed), source)
        own = self.versions[number - 1]
        try:
            if not self.bulk:
                if self.closed:
                    refuse_unknown_keys(parsed, own.kind)
                stored = convert(parsed, own.kind)
            value = stored
            for version in self.versions[number - 1 : -1]:
                assert version.upgrade, f"{self.name} lacks a migration"
                value = version.upgrade(value)
        except ConfigError as error:
            raise ConfigError(f"{source}: {error}") from None

        def canonical() -> bytes | str:
            assert own.canonical or not self.bulk, f"{self.name} has no canonical form"
            return own.canonical(stored) if own.canonical else canonical_json(parsed)

        return Loaded(value, number, stored, canonical)

    @cached_property
    def _decoders(self) -> dict[int, msgspec.json.Decoder[Any]]:
        return {}

    def _decode_bulk(self, data: bytes, source: str) -> tuple[int, Any]:
        _check_size(data, source, self.max_bytes)
        data = data.removeprefix(BOM_UTF8)
        # We write the schema first. Finding it there saves a pass over a large file.
        first = re.match(rb'\s*\{\s*"schema"\s*:\s*"([\w./-]+)"', data[:200])
        schema = first[1].decode() if first else schema_of(data, source)
        number = self._number(schema, source)
        if number not in self._decoders:
            self._decoders[number] = msgspec.json.Decoder(self.versions[number - 1].kind)
        try:
            stored = self._decoders[number].decode(data)
        except (msgspec.ValidationError, ConfigError) as error:
            raise ConfigError(f"{source}: not a valid {self.noun}: {error}") from None
        except (msgspec.DecodeError, UnicodeError) as error:
            raise _not_json(data, source, error) from None
        except RecursionError:
            raise _too_deep(source) from None
        if stored.schema != schema:
            raise ConfigError(f'{source}: the key "schema" stands twice.')
        return number, stored

    def _number(self, schema: str, source: str) -> int:
        match = re.fullmatch(rf"{re.escape(self.name)}/v([1-9][0-9]{{0,8}})", schema)
        if not match:
            found = f"its schema is {schema[:60]!r}" if schema else 'it has no "schema"'
            raise WrongFormat(f"{source}: not a {self.noun}: {found}, not {self.schema!r}.")
        if int(match[1]) > len(self.versions):
            raise NewerFormat(
                f"{source}: its format, {schema}, is newer than {self.schema}. Upgrade ordeal-sdk."
            )
        return int(match[1])


class _Versioned(msgspec.Struct):
    schema: str = ""


def _schema(parsed: object) -> str:
    schema = parsed.get("schema") if isinstance(parsed, dict) else None
    return schema if isinstance(schema, str) else ""


def _check_size(data: bytes | str, source: str, limit: int) -> None:
    if len(data) > limit:
        raise ConfigError(f"{source}: larger than the limit of {limit / MIB:g} MiB")


def _too_deep(source: str) -> ConfigError:
    return ConfigError(f"{source}: nested too deeply")


def _not_json(data: bytes | str, source: str, error: Exception) -> ConfigError:
    raw = data.encode(errors="replace") if isinstance(data, str) else data
    if b"\n<<<<<<< " in raw:
        return ConfigError(f"{source}: it has a merge conflict. Keep what both sides added.")
    if getattr(error, "pos", None) == 0:
        return ConfigError(f"{source}: not JSON: it starts with {raw[:20]!r}.")
    hint = "" if raw[-100:].rstrip().endswith((b"}", b"]")) else ". Is the file truncated?"
    return ConfigError(f"{source}: not valid JSON: {error}{hint}")


def _finite(text: str) -> float:
    number = float(text)
    if number - number != 0:
        raise ValueError(f"{text[:40]} is not a JSON number")
    return number


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """JSON lets the last of two keys win, and so a careless merge would lose the first unseen."""
    table = dict(pairs)
    if len(table) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key[:60]!r} stands twice in one object. Did a merge join two?")
    return table
