"""Which services need which."""

from collections.abc import Iterable, Mapping


def transitive(direct: Mapping[str, Iterable[str]]) -> dict[str, tuple[str, ...]]:
    """Return, for each name, all the others that its edges lead to. There may be cycles."""
    closed = {}
    for name in direct:
        reached, waiting = {name}, [name]
        while waiting:
            new = set(direct.get(waiting.pop(), ())) - reached
            reached |= new
            waiting += new
        closed[name] = tuple(sorted(reached - {name}))
    return closed
