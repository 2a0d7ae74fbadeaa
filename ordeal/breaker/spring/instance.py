"""From `resilience4j.circuitbreaker` properties to a `BreakerConfig`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...core.errors import ConfigError, did_you_mean
from ...core.files import StrPath
from .. import values
from ..settings import CONFIG_CHECKS, ERRORS, BreakerConfig, Error, errors
from .classes import CLASSES, DEPENDS_ON_CLIENT, WRAPPED, WRAPPING_CLIENTS, plain_name
from .durations import parse_duration
from .profiles import PREFIX, Document, activated, conditions, in_force, profile_files, read_all
from .properties import Property, Resolver, read_documents, relaxed

# An instance's or a config's keys, by relaxed name. A list has a property for each item.
Settings = dict[str, list[Property]]
Sections = dict[str, dict[str, Settings]]

_DEFAULTS: dict[str, Any] = {
    "window_size": 100,
    "minimum_calls": 100,
    "slow_call_rate": 100,
    "slow_call_threshold": 60,
    "wait_open": 60,
    "half_open_probes": 10,
    "records": ERRORS,
    "probe_at_boundary": False,
}
_MODELLED = {
    "slidingWindowType": "window_type",
    "slidingWindowSize": "window_size",
    "minimumNumberOfCalls": "minimum_calls",
    "failureRateThreshold": "failure_rate",
    "slowCallRateThreshold": "slow_call_rate",
    "slowCallDurationThreshold": "slow_call_threshold",
    "waitDurationInOpenState": "wait_open",
    "permittedNumberOfCallsInHalfOpenState": "half_open_probes",
    "recordExceptions": "records",
    "ignoreExceptions": "ignores",
}
# These change behaviour in ways that are not modelled, unless their value matches the pattern.
_OFF = "false|off|no|0"
_UNMODELLED = {
    "automaticTransitionFromOpenToHalfOpenEnabled": _OFF,
    "enableExponentialBackoff": _OFF,
    "enableRandomizedWait": _OFF,
    "maxWaitDurationInHalfOpenState": "0+[a-z]{0,2}|pt0+[hms]",
    "initialState": "closed",
    "recordFailurePredicate": "",
    "recordResultPredicate": "",
    "ignoreExceptionPredicate": "",
}
_HARMLESS = (
    "registerHealthIndicator",
    "allowHealthIndicatorToFail",
    "eventConsumerBufferSize",
    "writableStackTraceEnabled",
    "ignoreClassBindingExceptions",
    "slidingWindowSynchronizationStrategy",
    # These three act only with one of the enable keys above.
    "exponentialBackoffMultiplier",
    "exponentialMaxWaitDurationInOpenState",
    "randomizedWaitFactor",
)
_KEYS = {relaxed(name): name for name in ("baseConfig", *_MODELLED, *_UNMODELLED, *_HARMLESS)}
_SECTIONS = {"instances": "instances", "backends": "instances", "configs": "configs"}
_BESIDE_SECTIONS = "tags", "circuitbreakeraspectorder", "metrics", "endpoints", "enabled"
_NUMBER = re.compile(r"[-+]?\d{1,19}(\.\d*)?[fd]?", re.ASCII)


def read_spring(
    file: StrPath,
    instance: str | None,
    profiles: Sequence[str] | None,
    exceptions: Mapping[str, Sequence[Error]],
) -> BreakerConfig:
    path = Path(file)
    own = {plain_name(name): errors(name, each) for name, each in exceptions.items()}
    if profiles is not None:
        given = profiles.split(",") if isinstance(profiles, str) else profiles
        profiles = [str(name).strip() for name in values.listed("profiles", given)]
    documents = read_documents(path)
    active = activated(documents, profiles)
    files = profile_files(path)
    documents += read_all(file for name in active or ["default"] for file in files.pop(name, ()))
    if profiles:
        _check_profiles(path, documents, profiles)
    used = in_force(documents, active)
    settings, names = _inherit(path, _sections(used), instance)
    if profiles is None and not active:
        for document in documents:
            for condition in conditions(document)[:1]:
                _refuse_if_it_matters(condition.text, [document], names)
        for profile, unread in files.items():
            _refuse_if_it_matters(profile, read_all(unread), names)
    resolver = Resolver([each for document in used for each in document])
    return _bind(settings, resolver, own)


def _check_profiles(path: Path, documents: list[Document], profiles: Sequence[str]) -> None:
    """Refuse a profile that nothing mentions, since a slip would judge the wrong settings."""
    known = {"default", *profile_files(path)}
    for document in documents:
        for each in conditions(document):
            known.update(re.findall(r"[^\s,|&!()]+", each.text))
        for each in document:
            if each.under("spring", "profiles", "group"):
                known.update(each.key[3:4])
    for name in profiles:
        if name not in known:
            hint = did_you_mean(name, sorted(known))
            raise ConfigError(f"{path}: nothing here or beside it has the profile {name!r}. {hint}")


def _refuse_if_it_matters(profile: str, documents: list[Document], names: list[str]) -> None:
    """With no profile chosen, we would judge settings that production may well not use."""
    for each in (each for document in documents for each in document):
        ours = each.under(*PREFIX) and len(each.key) > 4 and each.key[3] in names
        if ours and _KEYS.get(relaxed(each.key[4])) not in _HARMLESS:
            raise ConfigError(
                f"{each.place} applies only with the profile {profile[:100]!r}, and no profile "
                'is chosen. Set profiles, as in ["prod"], or to [] for none.'
            )


def _sections(documents: list[Document]) -> Sections:
    """Merge the documents. A later one overrides an earlier one key by key."""
    merged: Sections = {"instances": {}, "configs": {}}
    for document in documents:
        seen: set[tuple[str, ...]] = set()
        for each in document:
            if not each.under(*PREFIX) or len(each.key) < 3:
                continue
            kind, rest = relaxed(each.key[2]), each.key[3:]
            if kind in _BESIDE_SECTIONS or (kind in _SECTIONS and not rest and not each.text):
                continue
            if kind not in _SECTIONS or (len(rest) < 2 and each.text):
                raise each.refusal("expected instances.NAME.KEY or configs.NAME.KEY.")
            settings = merged[_SECTIONS[kind]].setdefault(rest[0], {})
            if len(rest) > 1:
                key = (_SECTIONS[kind], rest[0], relaxed(rest[1]))
                if key not in seen:
                    settings[key[2]] = []
                elif not rest[2:] or (*key, *rest[2:]) in seen:
                    raise each.refusal("the same key is already given, in another spelling.")
                seen |= {key, (*key, *rest[2:])}
                settings[key[2]].append(each)
    return merged


def _inherit(path: Path, sections: Sections, name: str | None) -> tuple[Settings, list[str]]:
    """Return an instance's settings over those of its bases, and each name that bears on it."""
    instances, configs = sections["instances"], sections["configs"]
    choices = list(instances or configs)
    if not choices:
        raise ConfigError(f"{path}: there is no breaker under resilience4j.circuitbreaker.")
    if name is None:
        if len(choices) > 1:
            shown = ", ".join(choices[:20])
            raise ConfigError(f"{path}: has several breakers. Set instance to one of: {shown}.")
        name = choices[0]
    if name not in instances and name not in configs:
        hint = did_you_mean(name, dict.fromkeys([*choices, *({"default"} & configs.keys())]))
        raise ConfigError(f"{path}: there is no breaker named {name!r}. {hint}")
    chain = [instances.get(name, {})]
    names: list[str] = []
    fallback = name if name in configs else "default" if "default" in configs else None
    while True:
        source = next((each for each in chain[-1].get("baseconfig", []) if each.text), None)
        base = source.text.strip() if source else fallback if len(chain) == 1 else None
        if base is None:
            break
        if source and base not in configs:
            raise source.refusal(f"there is no such config. {did_you_mean(base[:100], configs)}")
        if source and (base == name or base in names or len(names) > 100):
            raise source.refusal("a base cannot lead back to a name that uses it.")
        chain.append(configs[base])
        names.append(base)
    settings: Settings = {}
    for link in reversed(chain):
        # Spring leaves a key with no value unset, except that it makes a list empty.
        settings |= {k: v for k, v in link.items() if v[0].text or k.endswith("exceptions")}
    return settings, [name, *names, *([] if names else ["default"])]


def _bind(
    settings: Settings, resolver: Resolver, own: Mapping[str, tuple[Error, ...]]
) -> BreakerConfig:
    fields, unmodelled = dict(_DEFAULTS), []
    for key, sources in settings.items():
        first = sources[0]
        if key not in _KEYS:
            near = did_you_mean(key[:100], _KEYS)
            hint = re.sub(r"\w+", lambda word: _KEYS.get(word[0], word[0]), near)
            raise ConfigError(f"{first.place} is not a known key, and Spring may ignore it. {hint}")
        name, field = _KEYS[key], _MODELLED.get(_KEYS[key])
        if field in ("records", "ignores"):
            if items := resolver.items(sources):
                fields[field] = _caught(items, own)
        elif len(first.key) > 5:
            raise first.refusal(f"{name} takes a single value.")
        elif field:
            fields[field] = _value(field, resolver(first), first)
        elif name in _UNMODELLED and not re.fullmatch(_UNMODELLED[name], resolver(first).lower()):
            unmodelled.append(first.place + ("" if first.key[4] == name else f" ({name})"))
    if unmodelled:
        raise ConfigError(
            f"{'; '.join(unmodelled)} changes how the breaker behaves, and is not modelled. "
            "A verdict that left it out could be wrong."
        )
    return BreakerConfig(**fields)


def _value(field: str, text: str, source: Property) -> object:
    if field == "window_type":
        if relaxed(text) not in ("countbased", "timebased"):
            raise source.refusal("expected COUNT_BASED or TIME_BASED.")
        return relaxed(text).removesuffix("based")
    try:
        number: float | None = None
        if field in ("wait_open", "slow_call_threshold"):
            if not (number := parse_duration(text)):
                raise ConfigError("expected 1ms or more.")
        elif _NUMBER.fullmatch(text):
            number = float(text.rstrip("fd"))
        return CONFIG_CHECKS[field](field, number)
    except ConfigError as error:
        # Only the problem is kept: the value may have come from the environment.
        raise source.refusal(str(error).rpartition(": ")[2]) from None


def _caught(items: list[tuple[str, Property]], own: Mapping[str, tuple[Error, ...]]) -> set[Error]:
    """Return the errors that a list of classes catches, or refuse if that turns on a guess."""
    wrapping = any(name.startswith(WRAPPING_CLIENTS) for name, _ in items)
    doubtful = {
        name: errors for name, errors in CLASSES.items() if wrapping and name.startswith(WRAPPED)
    } | {DEPENDS_ON_CLIENT: ERRORS}
    sure = {name: errors for name, errors in CLASSES.items() if name not in doubtful} | dict(own)
    caught = {error for name, _ in items for error in sure.get(plain_name(name), ())}
    for name, source in items:
        if plain_name(name) in sure or (name in doubtful and caught.issuperset(doubtful[name])):
            continue
        shown = name[:200] if name in source.text else "that class"
        wraps = ": RestTemplate, WebClient and Feign wrap it in classes of their own"
        why = wraps if name in doubtful and name != DEPENDS_ON_CLIENT else ""
        raise ConfigError(
            f"{source.place}: which errors {shown} stands for depends on your code{why}. Say so "
            f'in exceptions, as in "{shown}" = ["http_5xx", "timeout", "refused"], or [] for none.'
        )
    return caught
