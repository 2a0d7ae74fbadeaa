"""An application's files and environment, in Spring Boot's order of precedence. From the lowest:

    application.yaml, .yml, .properties; the same in config/; each profile's files; the environment

What a document imports comes just above it.
"""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from os.path import isfile
from pathlib import Path
from typing import NamedTuple

from ....core.errors import ConfigError
from ....core.files import StrPath, read_bytes
from .environment import read_environment
from .profiles import MAX_PROFILES, Activation, applies, conditions, names_in
from .properties import MAX_BYTES, Document, Property, Resolver, read_documents, values_at

SUFFIXES = ".yaml", ".yml", ".properties"
MAX_FILES = 200

_LOCATION = re.compile(r"(optional:)?(?:([a-z][\w-]+)\*?:)?(.*?)(?:\[(\.\w+)\])?", re.DOTALL)


class File(NamedTuple):
    path: Path
    suffix: str

    def for_profile(self, profile: str) -> "File":
        name = f"{self.path.stem}-{profile}{self.path.suffix}"
        return File(self.path.parent / name, self.suffix)


@dataclass
class Loaded:
    """What is in force under some profiles, each document overriding those before it."""

    profiles: Sequence[str] | None
    documents: list[Document] = field(default_factory=list)
    files: dict[Path, File] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)


class Sources:
    """The application that a file belongs to.

    Attributes:
        named_profile: That of the file itself, if it is one such as application-prod.yml.
    """

    def __init__(self, given: StrPath) -> None:
        self.path = path = _entry(Path(given))
        self._documents: dict[File, list[Document]] = {}
        self._environment = read_environment()
        self._mentioned: dict[tuple[str, ...], None] = {}
        stem, folder = path.stem, path.parent
        self.named_profile = (
            stem.removeprefix("application-") if stem.startswith("application-") else None
        )
        folders, stems = [folder], [stem]
        if self.named_profile or stem == "application":
            self._root = folder.parent if folder.name == "config" else folder
            folders, stems = [self._root, self._root / "config"], ["bootstrap", "application"]
        else:
            self._root = folder
        self._groups = [[file for each in folders for file in _named(each, name)] for name in stems]
        if path.suffix not in SUFFIXES:
            self._groups.append([File(path, path.suffix)])
        self.activation = Activation(self.load(None).documents)

    def profile_choices(self) -> list[tuple[str, ...]]:
        """Return each profile that is mentioned here, and each set that is asked for together."""
        return [*self._mentioned, *((name,) for name in self.activation.groups)][:MAX_PROFILES]

    def load(self, profiles: Sequence[str] | None) -> Loaded:
        loaded = Loaded(profiles)
        for group in self._groups:
            self._add_group(loaded, group)
        for document in self._environment:
            for key in "location", "additionallocation", "import":
                self._add_imports(loaded, values_at(document, "spring", "config", key), self._root)
        loaded.documents += self._environment
        for file in _named(self._root, "application"):
            beside = isfile(file.path) and file.path.resolve() not in loaded.files
            if beside and b"resilience4j" in read_bytes(file.path, limit=MAX_BYTES):
                loaded.unread.append(f"{file.path} has settings too, and was not read.")
        return loaded

    def _add_group(self, loaded: Loaded, files: Sequence[File]) -> None:
        for file in files:
            self._add_file(loaded, file)
            prefix, suffix = f"{file.path.stem}-", file.path.suffix
            for other in sorted(
                file.path.parent.glob(f"{glob.escape(prefix)}*{glob.escape(suffix)}")
            ):
                self._mentioned[(other.name.removeprefix(prefix).removesuffix(suffix),)] = None
        for profile in loaded.profiles or ():
            for file in files:
                self._add_file(loaded, file.for_profile(profile))

    def _add_file(self, loaded: Loaded, file: File) -> None:
        if not isfile(file.path) or file.path.resolve() in loaded.files:
            return
        if len(loaded.files) == MAX_FILES:
            raise ConfigError(f"{self.path}: imports more than {MAX_FILES} files.")
        loaded.files[file.path.resolve()] = file
        if file not in self._documents:
            self._documents[file] = read_documents(*file)
        for document in self._documents[file]:
            for options in conditions(document):
                for names in map(names_in, options):
                    self._mentioned |= dict.fromkeys([*((name,) for name in names), tuple(names)])
            if applies(document, loaded.profiles):
                loaded.documents.append(document)
                imports = values_at(document, "spring", "config", "import")
                self._add_imports(loaded, imports, file.path.parent)

    def _add_imports(self, loaded: Loaded, imports: list[Property], folder: Path) -> None:
        resolver = Resolver([*loaded.documents, *self._environment]) if imports else None
        for source in imports:
            assert resolver
            try:
                locations = [
                    part for text, _ in resolver.items([source]) for part in text.split(";")
                ]
            except ConfigError:
                loaded.unread.append(
                    f"{source.place} has a placeholder with no value, and was not read."
                )
                continue
            for location in locations:
                self._add_import(loaded, location, source, folder)

    def _add_import(self, loaded: Loaded, location: str, source: Property, folder: Path) -> None:
        match = _LOCATION.fullmatch(location)
        assert match
        optional, scheme, name, hint = match.groups()
        if scheme not in (None, "classpath", "file"):
            # The address is left out, since it may hold a password.
            loaded.unread.append(
                f"{source.place} imports from {scheme}, which was not read. What it sets overrides "
                "these files."
            )
            return
        for base in self._bases(scheme, folder):
            path = base / (name.lstrip("/") if scheme == "classpath" else name)
            files = (
                _named(path, "application")
                if name.endswith("/")
                else [File(path, hint or path.suffix)]
            )
            if any(isfile(file.path) for file in files):
                self._add_group(loaded, files)
                return
        if not optional:
            raise source.refusal(
                "there is no such file here. If it may be missing, write optional:."
            )
        loaded.unread.append(f"{source.place} names an optional file that is not here.")

    def _bases(self, scheme: str | None, folder: Path) -> Iterator[Path]:
        """`file:` starts where the application does, which is most often the project's root."""
        if scheme is None:
            yield folder
        root = self._root.absolute()
        if scheme == "file" and root.parts[-3:] == ("src", "main", "resources"):
            yield root.parents[2]
        yield self._root
        if scheme == "file":
            yield Path()


def _named(folder: Path, stem: str) -> list[File]:
    return [File(folder / f"{stem}{suffix}", suffix) for suffix in SUFFIXES]


def _entry(path: Path) -> Path:
    """Return the file itself, or the application's file in a folder or a project."""
    folders = path, path / "src" / "main" / "resources"
    inside = (file.path for folder in folders for file in _named(folder, "application"))
    found = next(filter(isfile, inside), path)
    read_bytes(found, limit=MAX_BYTES)  # Any other file may be missing, but not this one.
    return found
