"""What a comparison returns."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NoReturn

from ...core.files import StrPath, shown_path, write_atomic
from ...report.document import Document
from ...report.verdict import ExitCode, Verdict
from ..options import Options
from ..values.build import build
from ..values.codec import Json, decode
from ..values.names import Names
from ..values.spell import spell
from ..values.terms import Term
from .annotations import github_annotations
from .documents import function_document
from .formats import plain, to_json
from .guard import Guard
from .guarding import guards_for
from .pinned import Finding, Pinned, PinnedTest
from .records import (
    CardRecord,
    ChangedLine,
    FunctionRecord,
    Line,
    ReportRecord,
    Revision,
    Status,
    SurfaceChange,
)
from .review import report_document, status_of
from .secrets import Secrets
from .trust import is_harmless

Row = dict[str, str | int | bool | None]

_EXIT_CODES: dict[Status, ExitCode] = {"divergent": 1, "inconclusive": 2}


class Card(dict[str, Json]):
    """An `ordeal.divergence-evidence/v1` card: read-only JSON data."""

    def __init__(self, record: CardRecord) -> None:
        super().__init__(plain(record))
        self._record = record

    @property
    def artifact_id(self) -> str:
        return self._record.artifact_id

    @property
    def status(self) -> Literal["supported", "exploratory"]:
        return self._record.status

    def to_dict(self) -> dict[str, Json]:
        """Return a copy that may be changed."""
        return plain(self._record)

    def save(self, path: StrPath) -> Path:
        return write_atomic(path, to_json(self.to_dict()))

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("A card cannot be changed. Take a copy with .to_dict().")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type["Card"], tuple[CardRecord]]:
        return Card, (self._record,)

    def __repr__(self) -> str:
        return f"<Card {self.artifact_id} {self.status}>"


@dataclass(frozen=True)
class Unbuilt:
    """An argument that is not built: its class is not here, or a file asked for too much."""

    source: str


class _Arguments(Mapping[str, object]):
    """Builds a value anew for each look, so that nothing a caller does can change the witness."""

    def __init__(self, terms: Mapping[str, Term], names: Names | None) -> None:
        """`names` is None for terms that came from a file."""
        self._terms, self._names = terms, names

    def _build(self, name: str, memo: dict[object, object]) -> object:
        term = self._terms[name]
        with suppress(Exception):
            if self._names is not None or is_harmless(term):
                return build(term, self._names or Names(), memo)
        return Unbuilt(spell(term))

    def fresh(self) -> dict[str, object]:
        memo: dict[object, object] = {}
        return {name: self._build(name, memo) for name in self._terms}

    def __getitem__(self, name: str) -> object:
        return self._build(name, {})

    def __iter__(self) -> Iterator[str]:
        return iter(self._terms)

    def __len__(self) -> int:
        return len(self._terms)

    def __repr__(self) -> str:
        return (
            "{" + ", ".join(f"{name!r}: {spell(t, 200)}" for name, t in self._terms.items()) + "}"
        )


@dataclass(frozen=True, repr=False)
class Witness:
    """The simplest input found on which the versions differ.

    Attributes:
        call: The call, as Python to paste.
        old, new: What each version did, in words.
        difference: The first place where they differ, such as `result['total']`.
        exact_matches: How many of the `attempts` replays went exactly as the first run did.
    """

    call: str
    old: str
    new: str
    difference: str
    attempts: int
    exact_matches: int
    _arguments: _Arguments = field(compare=False)

    @property
    def args(self) -> Mapping[str, object]:
        """Parameter names and their values. Each look gives a new copy."""
        return self._arguments

    def arguments(self) -> dict[str, object]:
        """Return new copies of all the values, sharing whatever they shared with each other."""
        return self._arguments.fresh()

    def __repr__(self) -> str:
        return f"<Witness {self.call[:200]}>"


@dataclass(frozen=True, repr=False, eq=False)
class DiffResult(Verdict):
    """The comparison of one function. `saved` lists the files that were written."""

    _record: FunctionRecord
    _pinned: Pinned | PinnedTest | None = None
    _options: Options | None = None
    _names: Names | None = None
    saved: tuple[Path, ...] = ()

    @property
    def name(self) -> str:
        return self._record.name

    @property
    def status(self) -> Status:
        return self._record.status

    @property
    def reason(self) -> str:
        """Why the result is inconclusive and what to do, or what proved it; else empty."""
        return self._record.reason

    @property
    def code(self) -> str:
        """The kind of `reason` that makes the result inconclusive, such as "refused"."""
        return self._record.code

    @property
    def examples(self) -> int:
        """How many distinct inputs the search ran. Shrinking and replays are not counted."""
        return self._record.examples

    @property
    def returned(self) -> int:
        """On how many of those both versions returned normally."""
        return self._record.returned

    @property
    def never_ran(self) -> tuple[Line, ...]:
        """The statements of either version that no input reached."""
        return tuple(self._record.never_ran)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self._record.notes)

    @cached_property
    def witness(self) -> Witness | None:
        """Set just when the status is "divergent"."""
        card = self._record.card
        if card is None or self.status != "divergent":
            return None
        secrets = Secrets(self._pinned.secrets if isinstance(self._pinned, Pinned) else {})
        terms = {
            name: secrets.reveal(decode(value, f"witness.args.{name}"))
            for name, value in card.witness.args.items()
        }
        seen = card.observations
        return Witness(
            card.witness.call,
            seen.old.summary,
            seen.new.summary,
            seen.first_difference.where,
            card.replay.attempts,
            card.replay.exact_matches,
            _Arguments(terms, self._names),
        )

    @property
    def artifacts(self) -> tuple[Card, ...]:
        """The witness's card, or an exploratory one for a mismatch that did not replay."""
        return (Card(self._record.card),) if self._record.card else ()

    def write_regression(self, path: StrPath, *, expected: Literal["old", "new"]) -> Path:
        """Write a pytest file that holds the new function to one side's outcome on the witness."""
        from .regression import write_regression

        return write_regression(self._findings(), path, expected)

    def _findings(self) -> list[Finding]:
        card = self._record.card if self.status == "divergent" else None
        return [Finding(self.name, card, self._pinned, self._options)] if card else []

    def rows(self) -> list[Row]:
        """One row, as `pandas.DataFrame` takes it."""
        record, witness = self._record, self.witness
        shown = (witness.call, witness.old, witness.new) if witness else (None, None, None)
        counts: Row = {
            "examples": record.examples,
            "returned": record.returned,
            "changed": record.changed,
        }
        outcome: Row = dict(zip(("witness", "old", "new"), shown, strict=True))
        return [
            {
                "name": record.name,
                "status": record.status,
                **counts,
                **outcome,
                "reason": record.reason,
            }
        ]

    @property
    def exit_code(self) -> ExitCode:
        return _EXIT_CODES.get(self.status, 0)

    def document(self) -> Document:
        return function_document(self._record, [shown_path(path) for path in self.saved])

    def to_dict(self) -> dict[str, object]:
        data = plain(self._record)
        card = data.pop("card")
        return {
            **data,
            "witness": card["witness"] if self.status == "divergent" else None,
            "card": card,
        }


@dataclass(frozen=True, repr=False, eq=False)
class RevisionsResult(Verdict):
    """The comparison of two revisions.

    Attributes:
        functions: One result for each function, constructor, method and property.
        saved: The files that were written.
    """

    _record: ReportRecord
    functions: tuple[DiffResult, ...]
    saved: tuple[Path, ...] = ()

    @property
    def status(self) -> Status:
        return status_of(self._record)

    @property
    def base(self) -> Revision:
        return self._record.base

    @property
    def candidate(self) -> Revision:
        return self._record.candidate

    @property
    def surface(self) -> tuple[SurfaceChange, ...]:
        """Public names that were removed, renamed or added, and calls that no longer bind."""
        return tuple(self._record.surface)

    @property
    def gaps(self) -> tuple[str, ...]:
        """What could not be compared, other than single functions."""
        return tuple(self._record.gaps)

    @property
    def lines(self) -> tuple[ChangedLine, ...]:
        """The changed statements, each marked as witnessed, exercised or a gap."""
        return tuple(self._record.lines)

    @property
    def never_ran(self) -> tuple[Line, ...]:
        """The changed statements that no input reached."""
        return tuple(self._record.never_ran)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self._record.notes)

    @property
    def examples(self) -> int:
        return sum(function.examples for function in self.functions)

    @property
    def witness(self) -> Witness | None:
        """The first function's that has one."""
        return next((function.witness for function in self.functions if function.witness), None)

    @property
    def artifacts(self) -> tuple[Card, ...]:
        return tuple(card for function in self.functions for card in function.artifacts)

    def write_regression(self, path: StrPath, *, expected: Literal["old", "new"]) -> Path:
        """Write a pytest file that holds the current code to one side's outcome on each witness."""
        from .regression import write_regression

        return write_regression(self._findings(), path, expected)

    def _findings(self) -> list[Finding]:
        return [finding for function in self.functions for finding in function._findings()]

    def github_annotations(self) -> list[str]:
        """Return workflow commands. Printed in GitHub Actions, they mark a pull request's lines."""
        return github_annotations(self._record)

    def rows(self) -> list[Row]:
        """A row for each function, as `pandas.DataFrame` takes them."""
        return [row for function in self.functions for row in function.rows()]

    @property
    def exit_code(self) -> ExitCode:
        return _EXIT_CODES.get(self.status, 0)

    def document(self) -> Document:
        return report_document(self._record, [shown_path(path) for path in self.saved])

    def to_dict(self) -> dict[str, object]:
        data = plain(replace(self._record, functions=[]))
        functions = [function.to_dict() for function in self.functions]
        saved = {"saved": [str(path) for path in self.saved]} if self.saved else {}
        return {
            "schema": data["schema"],
            "status": self.status,
            **data,
            "functions": functions,
            **saved,
        }


def guards(
    result: DiffResult | RevisionsResult, *, expected: Literal["old", "new"], root: StrPath
) -> tuple[Guard, ...]:
    """Return a guard for each witness, holding the new code to the `expected` side's outcome."""
    return guards_for(result._findings(), expected, root)
