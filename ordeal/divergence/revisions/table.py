"""The keys of `[diff]`, and their types. Their defaults are those of `DivergenceDiff`."""

from typing import Annotated

from msgspec import Meta, Struct

Words = Annotated[str, Meta(min_length=1)]


class Accept(Struct, frozen=True, forbid_unknown_fields=True):
    """A reviewed difference. `id` is a card's, or the kind of a change to the public surface."""

    name: Words
    id: Words
    reason: Words


class DiffTable(Struct, frozen=True, forbid_unknown_fields=True):
    target: Words = ""
    base_ref: Words = ""
    candidate_ref: Words = ""
    roots: tuple[Words, ...] = ()
    borrow: tuple[Words, ...] = ()
    exclude: tuple[Words, ...] = ()
    accept: tuple[Accept, ...] = ()
    normalize: Words = ""
    compare: Words = ""
    strategies: Words = ""
    python: Words = ""
    tests: tuple[Words, ...] = ()
    allow: dict[str, list[str]] | None = None
    ignore: tuple[Words, ...] = ()
    max_time: float = 0
    max_examples: int = 0
    replay_attempts: int = 0
    seed: int = 0
    timeout: float = 0
    max_memory_mb: int = 0
    max_items: int = 0
    rtol: float = 0
    atol: float = 0
    compare_output: bool = False
