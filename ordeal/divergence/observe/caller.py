"""Making one call: on which object, with what passed how, and what is to be looked at after."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from ..values.build import build, capture, clone
from ..values.names import Names
from ..values.terms import ATOMS, Term
from .effects import HelperFailed
from .observation import Parameter
from .subject import Subject

# A label, the index of its parameter or -1, and a function that gives the object.
Watched = list[tuple[str, int, Callable[[], Any]]]


class Caller:
    """`keywords` are what this version calls the parameters that it has renamed."""

    def __init__(
        self,
        subject: Subject,
        parameters: Sequence[Parameter],
        names: Names,
        keywords: Mapping[str, str],
    ) -> None:
        self._subject, self._parameters = subject, parameters
        self._names, self._keywords = names, keywords
        self._owner: Term = None

    def fresh_target(self) -> tuple[Any, Any]:
        """Return the callable and its object, which is a copy: the user's own is never touched."""
        target, owner = self._subject.target, self._subject.owner
        if owner is None:
            return target, None
        try:
            if self._owner is None:
                (self._owner,) = capture([owner], self._names)
            twin = build(self._owner, Names(self._names.known), {})
            if twin is owner:
                twin = clone(owner, {})
        except Exception as error:
            raise HelperFailed(
                f"its {type(owner).__name__} object cannot be copied ({error}). Give the class a "
                "__deepcopy__, or compare functions that make their own object"
            ) from None
        while isinstance(target, partial) and target is not owner:
            target = target.func
        if target is owner:
            return twin, twin
        plain = getattr(target, "__func__", None)
        return (partial(plain, twin) if plain else getattr(twin, target.__name__)), twin

    def watched(self, layout: list[tuple[str, int]], values: dict[int, Any], owner: Any) -> Watched:
        watched: Watched = [
            (
                "state" if how == "self" else f"argument {self._parameters[index].name}",
                index,
                partial(values.__getitem__, index),
            )
            for how, index in layout
            if type(values[index]) not in ATOMS
        ]
        if isinstance(owner, partial):
            held = (owner.args, owner.keywords, getattr(owner.func, "__self__", None))
            watched.append(("state", -1, lambda: held))
        elif owner is not None:
            watched.append(("state", -1, lambda: owner))
        return watched

    def invoke(self, function: Any, layout: list[tuple[str, int]], values: dict[int, Any]) -> Any:
        args, kwargs = [], {}
        for how, index in layout:
            if how == "positional":
                args.append(values[index])
            elif how == "keyword":
                name = self._parameters[index].name
                kwargs[self._keywords.get(name, name)] = values[index]
            elif how == "star":
                args.extend(values[index])
            elif how == "stars":
                kwargs.update(values[index])
            elif self._subject.kind == "setter":
                function = partial(_set, values[index], self._subject.attribute)
            else:
                function = getattr(values[index], self._subject.attribute)
        return function if self._subject.kind == "property" else function(*args, **kwargs)


def _set(owner: object, name: str, /, *args: object, **kwargs: object) -> None:
    setattr(owner, name, *args, *kwargs.values())
