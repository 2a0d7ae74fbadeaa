"""Which profiles are active, and which documents they put in force."""

import re
from collections.abc import Collection, Sequence

from ....core.errors import ConfigError
from .properties import Document, Property, Resolver, relaxed, values_at

MAX_PROFILES = 100

_TOKEN = re.compile(r"[,|&!()]|[^\s,|&!()]+")


def conditions(document: Document) -> list[list[Property]]:
    """Return what a document asks for: of each list, one expression must hold.

    A cloud platform counts as a profile of its name.
    """
    activate = "spring", "config", "activate"
    profiles = values_at(document, *activate, "onprofile") or values_at(
        document, "spring", "profiles"
    )
    platform = values_at(document, *activate, "oncloudplatform")
    given = ([each for each in options if each.text] for options in (profiles, platform))
    return [options for options in given if options]


def names_in(condition: Property) -> list[str]:
    return [token for token in _TOKEN.findall(condition.text) if token not in ",|&!()"]


def applies(document: Document, active: Collection[str] | None) -> bool:
    """None stands for the time before the profiles are known."""
    needs = conditions(document)
    if active is None:
        return not needs
    return all(any(_holds(each, active) for each in options) for options in needs)


def _holds(condition: Property, active: Collection[str]) -> bool:
    tokens = _TOKEN.findall(condition.text)[::-1]
    malformed = condition.refusal("not a profile expression that can be read.")
    if len(tokens) > MAX_PROFILES or "$" in condition.text:
        raise malformed

    def take(*wanted: str) -> bool:
        return bool(tokens and tokens[-1] in wanted and tokens.pop())

    def either() -> bool:
        results = [both()]
        while take("|", ","):
            results.append(both())
        return any(results)

    def both() -> bool:
        results = [term()]
        while take("&"):
            results.append(term())
        return all(results)

    def term() -> bool:
        if take("!"):
            return not term()
        if take("("):
            result = either()
            if take(")"):
                return result
        elif tokens and tokens[-1] not in ",|&)":
            return tokens.pop() in active
        raise malformed

    result = either()
    if tokens:
        raise malformed
    return result


class Activation:
    """What the documents that need no profile say about profiles."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self._resolver = Resolver(documents)
        self._documents = [[p for p in doc if p.under("spring", "profiles")] for doc in documents]
        groups = (
            p.key[3:4]
            for doc in self._documents
            for p in doc
            if p.under("spring", "profiles", "group")
        )
        self.groups = {name for key in groups for name in key}

    def _named(self, *key: str) -> list[list[str]]:
        """Return each document's list. What the build or the deployment fills in is left out."""
        lists = []
        for document in self._documents:
            try:
                items = self._resolver.items(values_at(document, "spring", "profiles", *key))
            except ConfigError:
                continue
            if names := [name for name, _ in items if "@" not in name]:
                lists.append(names)
        return lists

    def _last(self, *key: str) -> list[str]:
        return next(reversed(self._named(*key)), [])

    @property
    def chosen(self) -> list[str]:
        return self._last("active") or self._last("default")

    def active(self, chosen: Sequence[str]) -> tuple[str, ...]:
        """Return `chosen`, with the profiles that come along. A later one overrides an earlier."""
        included = [name for names in reversed(self._named("include")) for name in names]
        waiting = ([*included, *chosen] or self._last("default") or ["default"])[::-1]
        active: dict[str, None] = {}
        while waiting and len(active) < MAX_PROFILES:
            if (name := waiting.pop()) not in active:
                active[name] = None
                waiting += reversed(self._last("group", relaxed(name)))
        return tuple(active)
