"""The record of a run, with no secret in it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, singledispatch
from hashlib import sha256
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any, Literal, Self

import msgspec
from msgspec import structs

from ...core.errors import ConfigError
from ...core.files import MIB, StrPath, read_bytes, workspace_root, write_atomic
from ...core.formats import Format, Version, canonical_struct, whole_numbers
from ...core.validate import check_depth, convert
from ...report.document import Document
from ..config import ComposeConfig
from . import v1, v2
from .actions import Action, Inject, Send, Start, shifted, step_of
from .failure import Failure
from .steps import Step
from .v2 import Ending, Healing, ReplayCount, Stack
from .validity import check_actions


def _canonical(file: Any) -> bytes:
    return canonical_struct(structs.replace(file, config=whole_numbers(file.config)))


FORMAT: Format[v2.File] = Format(
    "ordeal.compose-trace",
    "trace",
    (Version(v1.File, v2.from_v1, _canonical), Version(v2.File, None, _canonical)),
    max_bytes=1024 * MIB,
    bulk=True,
)

_plain = msgspec.json.Encoder()
_SHARED = tuple(name for name in v2.File.__struct_fields__ if name not in ("schema", "config"))


@singledispatch
def describe(record: object) -> Document:
    """Describe a trace or a result. The `results` package registers how, for each type."""
    raise NotImplementedError


@dataclass(frozen=True, kw_only=True, repr=False)
class Trace:
    """Everything that a run did and saw, in order, with no secret and no path of the machine.

    Attributes:
        purpose: "replay" is a run of chosen actions, such as a shrunk failure.
        ending: Whether the run came to its own end. `error` says why not.
        root: The config's folder, relative to the workspace.
        settings: The config, as stored.
        actions: Each `Start` among them is a fresh stack.
        blockers: Why the stored form cannot be replayed without the config, with the remedies.
        rounds: How often one attempt goes through the actions, for a bug that shows on some tries.
        one_outcome: It is judged as if a write that was not acknowledged never happened.
        logs: Lines from the services that bear on the failure. `log_times` has the time of each.
        rounds_made: How many of them this run made. It is not stored.
        excerpt: The start of the body that broke the promise. It is not stored.
        workspace: The repository that the trace belongs to here. It is not stored.
    """

    purpose: Literal["exploration", "replay"]
    ending: Ending
    root: str
    settings: Mapping[str, object]
    stack: Stack
    actions: tuple[Action, ...]
    error: str = ""
    blockers: tuple[str, ...] = ()
    failure: Failure | None = None
    healing: Healing | None = None
    replay: ReplayCount | None = None
    rounds: int = 1
    one_outcome: bool = False
    logs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    log_times: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    rounds_made: int = field(default=1, compare=False)
    excerpt: str = field(default="", compare=False)
    workspace: Path = field(compare=False)
    # Lets the process that made a trace replay it, lambdas and literal credentials included.
    origin: ComposeConfig | None = field(default=None, compare=False)
    # A loaded trace is hashed and saved in its file's version. A changed copy loses this.
    _file: v1.File | v2.File | None = field(default=None, init=False, compare=False)

    @classmethod
    def load(cls, path: StrPath, *, workspace: StrPath | None = None) -> Self:
        """Read and validate a trace file.

        Args:
            workspace: The repository that it belongs to. By default the one that holds the file,
                or else the one that holds the working directory.
        """
        data = read_bytes(path, limit=FORMAT.max_bytes)
        if workspace is None:
            place = Path(path).resolve()
            beside = next((up.parent for up in place.parents if up.name == ".ordeal"), None)
            workspace = workspace_root(place.parent, beside or workspace_root("."))
        return cls.from_bytes(data, workspace=workspace, source=os.fspath(path))

    @classmethod
    def from_bytes(
        cls, data: bytes, *, workspace: StrPath | None = None, source: str = "the trace"
    ) -> Self:
        """Decode and validate a trace. `source` names it in errors."""
        try:
            loaded = FORMAT.decode(data, source)
        except RecursionError:
            raise ConfigError(f"{source}: nested too deeply") from None
        trace = cls(
            settings=loaded.value.config,
            workspace=Path(workspace).resolve() if workspace else workspace_root("."),
            **{name: getattr(loaded.value, name) for name in _SHARED},
        )
        object.__setattr__(trace, "_file", loaded.stored)
        try:
            trace._validate()
        except ConfigError as error:
            raise ConfigError(f"{source}: {error}") from None
        return trace

    def to_bytes(self) -> bytes:
        """Encode as JSON: the header indented, and then one action a line."""
        file = self._stored()
        head = msgspec.json.format(_plain.encode(structs.replace(file, actions=())), indent=2)
        between = b",\n    "
        spaced = _plain.encode_lines(file.actions).replace(b"\n", between)
        lines = memoryview(spaced)[: -len(between)]
        return b"".join((head[:-2], b',\n  "actions": [\n    ', lines, b"\n  ]\n}\n"))

    def save(self, path: StrPath) -> Path:
        """Write the file atomically, and return its path."""
        return write_atomic(path, self.to_bytes())

    def digest(self) -> str:
        """Return SHA-256 of the canonical encoding, which layout and key order do not change."""
        return sha256(_canonical(self._stored())).hexdigest()

    @cached_property
    def config(self) -> ComposeConfig:
        """The stored settings as a config, with its folder found in `workspace`."""
        located = {**self.settings, "root": str(self.workspace / self.root)}
        return convert(located, ComposeConfig, key="config")

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """What a replay does: one step for each action."""
        return tuple(step_of(index, action) for index, action in enumerate(self.actions))

    @property
    def requests(self) -> int:
        """How many requests it holds, polls aside."""
        return sum(isinstance(action, Send) for action in self.actions)

    @property
    def faults(self) -> int:
        """How many faults it holds, each with its undoing."""
        return sum(isinstance(action, Inject) for action in self.actions)

    @property
    def finding_id(self) -> str:
        """A name that is the same whenever these steps break this promise of this app."""
        steps = [
            (action.name, action.uses if isinstance(action, Send) else None)
            for action in self.actions
        ]
        app = [self.settings.get(key) for key in ("file", "profiles")]
        signature = self.failure.signature if self.failure else None
        identity = canonical_struct((self.root, self.stack.engine, app, steps, signature))
        return f"fnd_compose_{sha256(identity).hexdigest()[:12]}"

    def rows(self) -> list[dict[str, object]]:
        """Return the actions as plain rows."""
        return [
            {"index": index, "name": action.name, "do": action.__struct_config__.tag}
            | {
                key: msgspec.to_builtins(value) if key in ("after", "calls") else value
                for key, value in structs.asdict(action).items()
            }
            for index, action in enumerate(self.actions)
        ]

    def document(self) -> Document:
        """Describe the trace for any renderer."""
        return describe(self)

    def __repr__(self) -> str:
        outcome = self.failure.kind if self.failure else self.ending
        return f"<Trace of {len(self.actions)} actions, {outcome}>"

    def _repr_html_(self) -> str:
        from ...report.html import render_fragment

        return render_fragment(self.document())

    def _stored(self) -> v1.File | v2.File:
        shared = {name: getattr(self, name) for name in _SHARED}
        return self._file or v2.File(schema=v2.SCHEMA, config=dict(self.settings), **shared)

    def _validate(self) -> None:
        root = PurePosixPath(self.root)
        if root.is_absolute() or ".." in root.parts or "\0" in self.root:
            raise ConfigError(f"root is {self.root!r}, which leaves the workspace.")
        check_depth(self.settings, "config", limit=80)
        check_actions(self.actions, self.config)
        if self.failure and not 0 <= self.failure.action_index < len(self.actions):
            raise ConfigError(
                f"failure.action_index is {self.failure.action_index}: no such action."
            )
        if self.replay and not 0 <= self.replay.reproduced <= self.replay.attempted:
            raise ConfigError("replay.reproduced is not between 0 and replay.attempted.")


def joined(parts: Sequence[Trace], lead: Trace | None = None) -> Trace:
    """Put the traces of several stacks end to end. `lead` gives the failure; else the last does."""
    lead = lead or parts[-1]
    if len(parts) == 1:
        return lead
    actions: list[Action] = []
    failure, links = None, dict(lead.stack.links)
    for part in parts:
        if part is lead and part.failure:
            index = part.failure.action_index + len(actions)
            failure = structs.replace(part.failure, action_index=index)
        actions += shifted(part.actions, len(actions))
        links |= {name: seen for name, seen in part.stack.links.items() if seen != "nothing"}
    stack = structs.replace(lead.stack, links=links)
    return replace(lead, actions=tuple(actions), failure=failure, stack=stack)


def by_stack(trace: Trace) -> list[Trace]:
    """Undo `joined`."""
    starts = [index for index, action in enumerate(trace.actions) if type(action) is Start]
    if len(starts) < 2:
        return [trace]
    parts = []
    for start, end in pairwise([*starts, len(trace.actions)]):
        failure = None
        if trace.failure and start <= (index := trace.failure.action_index) < end:
            failure = structs.replace(trace.failure, action_index=index - start)
        actions = tuple(shifted(trace.actions[start:end], -start))
        parts.append(replace(trace, actions=actions, failure=failure))
    return parts


def failing_part(trace: Trace) -> Trace:
    """Return what happened on the stack where a trace's promise broke."""
    return next(part for part in by_stack(trace) if part.failure)
