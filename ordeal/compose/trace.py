"""The record of one run, and its file format. docs/traces.md describes the format."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, Literal, Self

import msgspec
from msgspec import Struct

from ..core.errors import ConfigError
from ..core.files import MIB, StrPath, read_bytes, workspace_root, write_atomic
from ..core.validate import check_depth, convert
from .actions import Action, Inject, Restore, Send, Start
from .config import ComposeConfig
from .failure import Failure

if TYPE_CHECKING:
    from ..report.document import Document

SCHEMA = "ordeal.compose-trace/v1"
MAX_TRACE_BYTES = 1024 * MIB

Ending = Literal["complete", "interrupted", "error"]


class _Part(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Stack(_Part, frozen=True):
    """What the run ran on.

    Attributes:
        engine: "custom" is a topology that a harness passed in.
        adopted: Services whose containers were the user's.
        lasting: State that a reset does not clear.
        images: The image id of each service.
    """

    engine: Literal["compose", "processes", "custom"]
    adopted: tuple[str, ...] = ()
    lasting: tuple[str, ...] = ()
    images: dict[str, str] = {}

    @property
    def outliving(self) -> str:
        """The state that a reset leaves, as a phrase. Empty if there is none."""
        return ", ".join(self.lasting or [f"your container for {name}" for name in self.adopted])


class Healing(_Part, frozen=True):
    """Whether the failed request came right by itself, `seconds` after it was first sent."""

    healed: bool
    seconds: float


class ReplayCount(_Part, frozen=True):
    """How often the trace was replayed when it was made, and how often its signature matched."""

    attempted: int
    reproduced: int


class _Stored(_Part, frozen=True, kw_only=True):
    schema: str
    purpose: Literal["exploration", "replay"]
    ending: Ending
    error: str = ""
    root: str
    config: dict[str, Any]
    blockers: tuple[str, ...] = ()
    stack: Stack
    failure: Failure | None = None
    healing: Healing | None = None
    replay: ReplayCount | None = None
    logs: dict[str, tuple[str, ...]] = {}
    actions: tuple[Action, ...] = ()


class _Versioned(Struct):
    schema: object = None


_decode = msgspec.json.Decoder(_Stored).decode
_plain = msgspec.json.Encoder()
_canonical = msgspec.json.Encoder(order="sorted")
_SHARED = tuple(name for name in _Stored.__struct_fields__ if name not in ("schema", "config"))


@dataclass(frozen=True, kw_only=True, repr=False)
class Trace:
    """Everything that a run did and saw, in order, with no secret and no path of the machine.

    Attributes:
        purpose: "replay" is a run of chosen actions, such as a shrunk failure.
        ending: Whether the run came to its own end. `error` says why not.
        root: The config's folder, relative to the workspace.
        settings: The config, as stored.
        blockers: Why the stored form cannot be replayed without the config, with the remedies.
        logs: The last lines from the services that bear on the failure.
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
    logs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    workspace: Path = field(compare=False)
    # Lets the process that made a trace replay it, lambdas and literal credentials included.
    origin: ComposeConfig | None = field(default=None, compare=False)

    @classmethod
    def load(cls, path: StrPath, *, workspace: StrPath | None = None) -> Self:
        """Read and validate a trace file.

        Args:
            workspace: The repository that it belongs to. By default the one that holds the file,
                or else the one that holds the working directory.
        """
        data = read_bytes(path, limit=MAX_TRACE_BYTES)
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
        stored = _parse(data.removeprefix(b"\xef\xbb\xbf"), source)
        trace = cls(
            settings=stored.config,
            workspace=Path(workspace).resolve() if workspace else workspace_root("."),
            **{name: getattr(stored, name) for name in _SHARED},
        )
        try:
            trace._validate()
        except ConfigError as error:
            raise ConfigError(f"{source}: {error}") from None
        return trace

    def to_bytes(self) -> bytes:
        """Encode as JSON: the header indented, and then one action a line."""
        head = msgspec.json.format(_plain.encode(self._stored(self.settings, ())), indent=2)
        lines = _plain.encode_lines(self.actions)[:-1].replace(b"\n", b",\n    ")
        return b"".join((head[:-2], b',\n  "actions": [\n    ', lines, b"\n  ]\n}\n"))

    def save(self, path: StrPath) -> Path:
        """Write the file atomically, and return its path."""
        return write_atomic(path, self.to_bytes())

    def digest(self) -> str:
        """Return SHA-256 of the canonical encoding, which layout and key order do not change."""
        stored = self._stored(_whole_numbers(self.settings), self.actions)
        return sha256(_canonical.encode(stored)).hexdigest()

    @cached_property
    def config(self) -> ComposeConfig:
        """The stored settings as a config, with its folder found in `workspace`."""
        located = {**self.settings, "root": str(self.workspace / self.root)}
        return convert(located, ComposeConfig, key="config")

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
        identity = _canonical.encode((self.root, self.stack.engine, app, steps, signature))
        return f"fnd_compose_{sha256(identity).hexdigest()[:12]}"

    def rows(self) -> list[dict[str, object]]:
        """Return the actions as plain rows."""
        return [
            {"index": index, "name": action.name, "do": action.__struct_config__.tag}
            | msgspec.structs.asdict(action)
            for index, action in enumerate(self.actions)
        ]

    def document(self) -> "Document":
        """Describe the trace for any renderer."""
        from .describe import describe_trace

        return describe_trace(self)

    def __repr__(self) -> str:
        outcome = self.failure.kind if self.failure else self.ending
        return f"<Trace of {len(self.actions)} actions, {outcome}>"

    def _repr_html_(self) -> str:
        from ..report.html import render_fragment

        return render_fragment(self.document())

    def _stored(self, settings: Any, actions: tuple[Action, ...]) -> _Stored:
        shared = {name: getattr(self, name) for name in _SHARED if name != "actions"}
        return _Stored(schema=SCHEMA, config=settings, actions=actions, **shared)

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


def check_actions(actions: tuple[Action, ...], config: ComposeConfig) -> None:
    """Refuse actions that the config does not allow, or that could not have happened in order."""
    operations, targets = config.operations, set(config.targets)
    given = {op.name: set(op.needs).difference(config.initial_state) for op in config.requests}
    in_place = None

    def refuse(problem: str) -> ConfigError:
        return ConfigError(f"actions[{index}] ({action.name}) {problem}.")

    for index, action in enumerate(actions):
        if isinstance(action, Send):
            needs = given.get(action.name)
            if needs is None:
                raise refuse("is not one of the config's requests")
            if action.window is (in_place is None):
                raise refuse("says wrongly whether it is in a fault window")
            if needs or action.uses:
                if not needs <= action.uses.keys():
                    raise refuse(f"does not say where {min(needs - action.uses.keys())!r} is from")
                for name, place in action.uses.items():
                    source = actions[place] if 0 <= place < index else None
                    if not (isinstance(source, Send) and name in operations[source.name].capture):
                        raise refuse(f"takes {name!r} from action {place}, which does not give it")
        elif isinstance(action, Inject):
            if action.target not in targets:
                raise refuse("is not a fault that the config allows")
            if in_place:
                raise refuse("comes while another fault is in place")
            in_place = action.target
        elif isinstance(action, Restore):
            if action.target != in_place:
                raise refuse("undoes a fault that is not in place")
            in_place = None
        if (index == 0) is not (type(action) is Start):
            raise refuse("is out of place: a trace has one start, as its first action")


def _parse(data: bytes, source: str) -> _Stored:
    if len(data) > MAX_TRACE_BYTES:
        raise ConfigError(f"{source}: larger than the limit of {MAX_TRACE_BYTES // MIB} MiB")
    try:
        try:
            stored = _decode(data)
        except msgspec.ValidationError:
            # A later format is the likelier cause, and the more useful thing to be told.
            _check_schema(msgspec.json.decode(data, type=_Versioned).schema, source)
            raise
    except msgspec.ValidationError as error:
        raise ConfigError(f"{source}: not a valid trace: {error}") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ConfigError(f"{source}: not JSON in UTF-8: {error}") from None
    except RecursionError:
        raise ConfigError(f"{source}: nested too deeply") from None
    _check_schema(stored.schema, source)
    return stored


def _check_schema(schema: object, source: str) -> None:
    if schema == SCHEMA:
        return
    if isinstance(schema, str) and schema.startswith(SCHEMA.rstrip("0123456789")):
        raise ConfigError(
            f"{source}: its format, {schema[:60]}, is newer than {SCHEMA}. Upgrade ordeal-sdk."
        )
    raise ConfigError(f"{source}: not a trace: its schema is not {SCHEMA!r}.")


def _whole_numbers(value: Any) -> Any:
    """Write 5.0 as 5, as some formatters do."""
    if isinstance(value, dict):
        return {key: _whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
