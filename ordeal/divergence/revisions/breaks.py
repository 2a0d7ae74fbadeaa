"""How the public surface changed, in words for a reviewer, and whether callers break."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches

from ..evidence.records import SurfaceChange
from ..observe.observation import Parameter
from ..observe.subject import renamed
from .job import Key
from .names import is_special
from .surface import SETTER, Entry

# What Python tries in place of a special method that a class lacks.
_FALLBACKS = {
    "__contains__": ("__iter__", "__getitem__"),
    "__iter__": ("__getitem__",),
    "__reversed__": ("__getitem__",),
    "__int__": ("__index__",),
    "__float__": ("__index__",),
    "__bool__": ("__len__",),
}
_VALUES = ("constant", "attribute", "property")
_NOUNS = {"attribute": "class attribute", "constructor": "class"}


def changes(old: Mapping[Key, Entry], new: Mapping[Key, Entry]) -> Iterator[SurfaceChange]:
    """A class that went or came is one change, not one for each of its methods."""

    def alone(key: Key, mine: Mapping[Key, Entry], other: Mapping[Key, Entry]) -> bool:
        parent = key._replace(path=key.path.rpartition(".")[0])
        return (
            key not in other and mine[key].promised and not (parent in mine and parent not in other)
        )

    added = [key for key in new if alone(key, new, old)]
    for key, entry in old.items():
        if alone(key, old, new):
            successor = _successor(key, entry, {k: new[k] for k in added})
            if successor is None:
                yield _removed(key, entry, new)
            else:
                added.remove(successor)
                detail = f"Removed; it is most likely {successor} now."
                yield SurfaceChange(str(key), "renamed", detail, True)
        elif key in new:
            yield from _altered(str(key), entry, new[key])
    for key in added:
        special = is_special(key.path.rpartition(".")[2])
        detail = "Python calls it from now on." if special else f"A new {_noun(new[key])}."
        yield SurfaceChange(str(key), "added", detail, False)


def _noun(entry: Entry) -> str:
    return _NOUNS.get(entry.kind, entry.kind)


def _removed(key: Key, entry: Entry, new: Mapping[Key, Entry]) -> SurfaceChange:
    cls, _, name = key.path.rpartition(".")
    in_place = [f"__{name[3:]}"] if name.startswith("__i") else []
    for other in (*_FALLBACKS.get(name, ()), *in_place):
        if key._replace(path=f"{cls}.{other}") in new:
            return SurfaceChange(str(key), "removed", f"Python uses {other} in its place.", False)
    if key.path.endswith(SETTER):
        return SurfaceChange(str(key), "removed", "It can no longer be assigned to.", True)
    return SurfaceChange(str(key), "removed", f"Code that uses this {_noun(entry)} breaks.", True)


def _altered(name: str, old: Entry, new: Entry) -> Iterator[SurfaceChange]:
    if old.listed and not new.promised:
        yield SurfaceChange(name, "removed", "It left `__all__`, so `import *` misses it.", True)
    if "unknown" in (old.kind, new.kind):
        return
    if old.kind in _VALUES and new.kind in _VALUES:  # A reader cannot tell these apart.
        spelt = old.kind == new.kind != "property" and old.likeness and new.likeness
        if spelt and old.likeness != new.likeness:
            detail = f"Was {old.likeness[:200]}, is {new.likeness[:200]}."
            yield SurfaceChange(name, "constant", detail, False)
        return
    if not old.promised:
        return
    if (old.kind in _VALUES) != (new.kind in _VALUES):
        if old.kind not in ("constant", "attribute"):
            detail = f"The {_noun(old)} has become a {_noun(new)}."
            yield SurfaceChange(name, "signature", detail, True)
        return
    if old.awaited != new.awaited:
        detail = "It is async now, and" if new.awaited else "It is no longer async, and cannot"
        detail += " does nothing until it is awaited." if new.awaited else " be awaited."
        yield SurfaceChange(name, "kind", detail, True)
    if lost := [base for base in old.bases if base not in new.bases]:
        detail = f"It is no longer a {' or a '.join(lost)}, so `except` and `isinstance` miss it."
        yield SurfaceChange(name, "bases", detail, True)
    if broken := list(_breaks(old, new)):
        yield SurfaceChange(name, "signature", " ".join(broken), True)


def _successor(key: Key, entry: Entry, added: Mapping[Key, Entry]) -> Key | None:
    if is_special(key.path.rpartition(".")[2]):
        return None
    alike = {k: e for k, e in added.items() if e.kind == entry.kind}
    tests = (
        lambda k, e: k.path == key.path,
        lambda k, e: e.likeness and e.likeness == entry.likeness,
        lambda k, e: k.module == key.module and get_close_matches(key.path, [k.path], cutoff=0.75),
        lambda k, e: len(alike) == 1 and e.parameters and e.parameters == entry.parameters,
    )
    return next((k for test in tests for k, e in alike.items() if test(k, e)), None)


def _breaks(old: Entry, new: Entry) -> Iterator[str]:
    """Say which calls that the old signature accepted no longer bind, or bind differently."""
    if old.parameters is None or new.parameters is None or old.kind != new.kind:
        return
    before, after = (
        [p for p in side if p.kind != "self"] for side in (old.parameters, new.parameters)
    )
    names, kinds = renamed(before, after), {p.kind for p in after}
    by_name = {p.name: p for p in after if p.kind not in ("star", "stars")}
    places = [_positional(side) for side in (before, after)]
    matched = set()
    for p in before:
        if p.kind in ("star", "stars"):
            if p.kind not in kinds and len(before) > 2:  # Bare `*args, **kwargs` promise nothing.
                yield f"It no longer takes {'*' if p.kind == 'star' else '**'}{p.name}."
            continue
        place = places[0].index(p.name) if p.name in places[0] else None
        name = names.get(p.name, p.name)
        if p.kind == "positional" and place is not None and place < len(places[1]):
            name = places[1][place]
        now = by_name.get(name)
        matched.add(name)
        if now is None:
            if not kinds >= {"stars", *(["star"] if place is not None else [])}:
                yield f"Parameter {p.name} is gone."
        elif p.name in names:
            yield f"Parameter {p.name} is now {name}, so calls by keyword break."
        elif p.kind != "positional" and now.kind == "positional":
            yield f"{p.name} can no longer be passed by keyword."
        elif place is not None and now.kind == "keyword":
            yield f"{p.name} can no longer be passed by position."
        elif place is not None and places[1].index(name) != place:
            yield f"{p.name} moved from position {place + 1} to {places[1].index(name) + 1}."
        if now and p.optional and not now.optional:
            yield f"{p.name} is now required."
    if not any(p.kind in ("star", "stars") for p in before):
        yield from (
            f"New parameter {p.name} is required."
            for p in by_name.values()
            if p.name not in matched and not p.optional
        )


def _positional(parameters: Sequence[Parameter]) -> list[str]:
    return [p.name for p in parameters if p.kind in ("positional", "either")]
