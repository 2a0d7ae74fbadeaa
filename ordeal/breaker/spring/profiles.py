"""Which documents of a Spring configuration are in force."""

import glob
from collections.abc import Collection, Iterable
from pathlib import Path

from .properties import Property, Resolver, read_documents, relaxed

Document = list[Property]

PREFIX = ("resilience4j", "circuitbreaker")


def _at(document: Document, *key: str) -> list[Property]:
    """Return the value at `key`, or the items of the list there."""
    return [
        each
        for each in document
        if each.under(*key) and all(part.isdigit() for part in each.key[len(key) :])
    ]


def conditions(document: Document) -> list[Property]:
    """Return the profile expressions of which one must hold, in either Spring Boot's syntax."""
    return _at(document, "spring", "config", "activate", "onprofile") or _at(
        document, "spring", "profiles"
    )


def activated(documents: list[Document], given: Collection[str] | None) -> list[str]:
    """Return the active profiles, with those that they bring along."""
    common = [document for document in documents if not conditions(document)]
    resolver = Resolver([each for document in common for each in document])
    settings = [[each for each in doc if each.under("spring", "profiles")] for doc in common]

    def named(*key: str) -> list[str]:
        found = [at for document in settings if (at := _at(document, "spring", "profiles", *key))]
        return [name for name, _ in resolver.items(found[-1] if found else [])]

    chosen = [*named("include"), *(named("active") if given is None else given)] or named("default")
    return [each for name in chosen[:50] for each in (name, *named("group", relaxed(name)))]


def _holds(condition: Property, active: Collection[str]) -> bool:
    if "(" in condition.text or "$" in condition.text:
        raise condition.refusal("brackets and placeholders are not read in a profile expression.")
    return any(
        all(
            (term.strip("! ") in active) != term.strip().startswith("!")
            for term in option.split("&")
        )
        for option in condition.text.replace("|", ",").split(",")
    )


def in_force(documents: list[Document], active: Collection[str]) -> list[Document]:
    """Return the documents that apply, those that override others last."""
    kept = []
    for document in documents:
        cloud = _at(document, "spring", "config", "activate", "oncloudplatform")
        if cloud and any(each.under(*PREFIX) for each in document):
            raise cloud[0].refusal("breaker settings that depend on the platform are not read.")
        needs = conditions(document)
        if not needs or any(_holds(each, active or ["default"]) for each in needs):
            kept.append(document)
    return kept


def profile_files(path: Path) -> dict[str, list[Path]]:
    """Return the files beside `path` that belong to a profile, such as application-prod.yml."""
    found: dict[str, list[Path]] = {}
    for file in sorted(path.parent.glob(f"{glob.escape(path.stem)}-*.y*ml")):
        if file.suffix in (".yaml", ".yml") and file.is_file():
            found.setdefault(file.stem.removeprefix(f"{path.stem}-"), []).append(file)
    return found


def read_all(files: Iterable[Path]) -> list[Document]:
    return [document for file in files for document in read_documents(file)]
