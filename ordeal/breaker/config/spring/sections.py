"""The documents in force, merged into each module's instances and configs."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ....core.errors import ConfigError, did_you_mean
from .keys import BESIDE_MODULES, BESIDE_SECTIONS, BREAKER, MODULES, SECTIONS, Module
from .properties import Document, Property, Resolver, relaxed
from .sources import Loaded

_CLIENTS = (
    ("feign", "client", "config"),
    ("spring", "cloud", "openfeign", "client", "config"),
    ("spring", "cloud", "gateway"),
    ("spring", "http"),
)
_CLOUD_BREAKERS = (
    ("feign", "circuitbreaker", "enabled"),
    ("spring", "cloud", "openfeign", "circuitbreaker", "enabled"),
)


@dataclass
class Level:
    """An instance or a config. Its keys are relaxed, and a list has a property for each item."""

    name: str
    keys: dict[str, list[Property]] = field(default_factory=dict)


@dataclass
class Section:
    """A module's settings. Names are relaxed, as they are when Spring matches an override."""

    instances: dict[str, Level] = field(default_factory=dict)
    configs: dict[str, Level] = field(default_factory=dict)
    order: Property | None = None


class Sections:
    """All that one set of profiles says.

    Attributes:
        strays: Properties that stand where Spring does not look, one for each such place.
        client_timeouts: Those of the HTTP clients that Spring sets up.
        cloud: Shows that Spring Cloud makes the breakers, each with a time limiter.
    """

    def __init__(self, loaded: Loaded) -> None:
        self.loaded, self.resolver = loaded, Resolver(loaded.documents)
        self.modules = {module: Section() for module in MODULES.values()}
        self.strays: dict[tuple[str, ...], Property] = {}
        self.client_timeouts: dict[tuple[str, ...], Property] = {}
        self.cloud: Property | None = None
        for document in loaded.documents:
            self._merge(document)

    def _merge(self, document: Document) -> None:
        given: dict[tuple[str, ...], str] = {}
        for each in document:
            key = tuple(map(relaxed, each.key))
            if key[:1] != ("resilience4j",):
                self._note_elsewhere(key, each)
            elif len(key) > 3 and key[1] in MODULES and key[2] in SECTIONS:
                self._set(key, each, given)
            elif len(key) == 3 and key[1] in MODULES and key[2].endswith("aspectorder"):
                self.modules[MODULES[key[1]]].order = each
            elif each.text and not _is_beside(key):
                self.strays.setdefault(key[:3], each)

    def _set(self, key: tuple[str, ...], each: Property, given: dict[tuple[str, ...], str]) -> None:
        """A later document overrides an earlier one key by key, and replaces a list whole."""
        levels = getattr(self.modules[MODULES[key[1]]], SECTIONS[key[2]])
        if len(key) == 4 and each.text:
            self.strays.setdefault(key, each)
            return
        level = levels.setdefault(key[3], Level(each.key[3]))
        if len(key) == 4:
            return
        key = key[1], SECTIONS[key[2]], *key[3:]
        if key in given:
            if given[key] != each.text:
                raise each.refusal("the same key is already given, in another spelling.")
            return
        if (*key[:4], "") not in given:
            level.keys[key[3]] = []
        given[key] = given[(*key[:4], "")] = each.text
        level.keys[key[3]].append(each)

    def _note_elsewhere(self, key: tuple[str, ...], each: Property) -> None:
        if "resilience4j" in key and {*key} & {*MODULES} and {*key} & {*SECTIONS}:
            self.strays.setdefault(key[: key.index("resilience4j") + 1], each)
        elif key[-1:] in (("readtimeout",), ("responsetimeout",)):
            if any(key[: len(client)] == client for client in _CLIENTS):
                self.client_timeouts[key] = each
        elif key == ("spring", "cloud", "config", "uri"):
            self.loaded.unread.append(f"{each.place} names a config server, which was not read.")
        elif _shows_cloud(key, each.text):
            self.cloud = each

    @property
    def breakers(self) -> dict[str, Level]:
        section = self.modules[BREAKER]
        return section.instances or section.configs

    def has(self, module: Module, name: str) -> bool:
        section = self.modules[module]
        return relaxed(name) in section.instances or relaxed(name) in section.configs

    def chain(self, module: Module, name: str, problems: list[str]) -> list[Level]:
        """Return an instance and all that it inherits from, the furthest base first."""
        levels = []
        try:
            for level in self._ancestry(module, relaxed(name)):
                levels.append(level)
        except ConfigError as error:
            problems.append(str(error))
        return levels[::-1]

    def _ancestry(self, module: Module, name: str) -> Iterator[Level]:
        instances, configs = self.modules[module].instances, self.modules[module].configs
        level, seen = instances.get(name, Level(name)), set()
        # Only a breaker, or a name with no instance, takes the config of its own name.
        own_config = name in configs and (module is BREAKER or name not in instances)
        fallback: str | None = name if own_config else "default"
        while True:
            yield level
            source = next((each for each in level.keys.get("baseconfig", []) if each.text), None)
            base = relaxed(self.resolver(source)) if source else fallback
            if source and base not in configs:
                known = [config.name for config in configs.values()]
                raise source.refusal(
                    f"there is no such config. {did_you_mean(source.text[:100], known)}"
                )
            if source and (base in seen or (base == name and module is BREAKER)):
                raise source.refusal(
                    "a base cannot lead back to a name that uses it, and the application would "
                    "not start. Remove this line."
                )
            if base not in configs or base in seen:
                return
            seen.add(base)
            level, fallback = configs[base], None if module is BREAKER else "default"


def _shows_cloud(key: tuple[str, ...], text: str) -> bool:
    if key[:3] == ("spring", "cloud", "gateway"):
        return text.startswith("CircuitBreaker")
    return key in _CLOUD_BREAKERS and text.lower() == "true"


def _is_beside(key: tuple[str, ...]) -> bool:
    """Say whether a key is one of the library's that bears on no instance."""
    _, module, section, *_ = (*key, "", "")
    return module in BESIDE_MODULES or section in BESIDE_SECTIONS
