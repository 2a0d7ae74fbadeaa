"""Making room in a shape for the values that people, and their tests, really pass."""

import sys
from collections.abc import Sequence

from ..values.terms import Term, is_call, packed, tag_of
from .catalogue import PLAIN
from .containers import Record
from .shape import INVALID, Choice, Either, Shape

_MOST_OBJECTS = 24


def holding(shape: Shape, samples: Sequence[Term]) -> Shape:
    """Return a shape that often gives these values, and that has room for real objects.

    A test may pass an instance of a subclass, or one that no constructor call makes.
    """
    fitted = [(sample, shape.adopt(sample)) for sample in samples]
    odd = {packed(s): s for s, term in fitted if term is INVALID and is_own_object(s)}
    objects = [odd[key] for key in sorted(odd, key=len)[:_MOST_OBJECTS]]
    whole = [term for term in objects if tag_of(term) not in ("call", "then")]
    extra = [_as_written(term) for term in objects if tag_of(term) in ("call", "then")]
    terms = (*(term for _, term in fitted), *objects)
    known = {packed(term): term for term in terms if term is not INVALID and term is not None}
    members = [shape, *extra, *([Choice(whole)] if whole else [])]
    return Either(members, known.values()) if known else members[0]


def is_own_object(term: Term) -> bool:
    while tag_of(term) in ("shared", "then", "restore"):
        term = term[2][0]
    if is_call(term, "copyreg:__newobj__") and term[2]:
        term = term[2][0]
    elif tag_of(term) != "call":
        return False
    return term[1].partition(":")[0].partition(".")[0] not in sys.stdlib_module_names


def _as_written(term: Term) -> Shape:
    """Keep the calls that make an object, and vary their plain arguments."""
    tag = tag_of(term)
    if tag in ("call", "then", "step", "kw", "list", "tuple") and len(term[2]) <= 20:
        return Record(tag, term[1], map(_as_written, term[2]))
    # An object's raw state has rules that only its class knows, so it is left whole.
    return Choice([term]) if tag else Either([PLAIN[type(term)]], [term])
