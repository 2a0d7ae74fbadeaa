"""A Compose trace as a guard: what it must be like to be kept, and to be run."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from ..compose import ComposeConfig, Hold, Inject, Send, Trace
from ..compose.history.portable import variables
from ..compose.perform.client import find_variables
from ..compose.results.causes import circumstance
from ..compose.results.story import size
from ..compose.workload import templates
from ..core.errors import ConfigError
from ..report.document import Block, Facts, Items, Text
from ..report.words import count
from .attempts import clean_attempts
from .manifest import FOLDERS, Record
from .workspace import inside

# These steer an exploration, and make no difference to a replay of chosen actions.
_SEARCH_ONLY = frozenset(
    (
        *("seed", "steps", "max_time", "fault_probability", "faults", "outage_seconds"),
        *("heal_seconds", "shrink", "shrink_seconds", "workload_mutations"),
        *("clients", "faults_at_once"),
    )
)


@dataclass(frozen=True)
class RecoveryGuard:
    """A record with its trace, which is known to be fit to replay in this workspace."""

    record: Record
    trace: Trace

    @classmethod
    def of(cls, trace: Trace) -> Self:
        """Make the guard for a finding, or refuse with the remedy."""
        # A service may print anything, and this is committed.
        trace = replace(trace, logs={}, log_times={})
        needed = _check(trace)
        assert trace.failure and trace.replay
        tally = f"{trace.replay.reproduced} of {count(trace.replay.attempted, 'replay')}"
        record = Record(
            id=trace.finding_id,
            kind="compose",
            promise=trace.failure.message,
            path=f"{FOLDERS['compose']}/{trace.finding_id}.json",
            sha256=trace.digest(),
            attempted=trace.replay.attempted,
            reproduced=trace.replay.reproduced,
            clean_attempts=needed,
            proves=(
                f"In {tally} of {size(trace)}: {trace.failure.message}{circumstance(trace)}. "
                "Green means that the same steps now keep every promise, with the faults landed."
            ),
            does_not_prove=(
                "The root cause, that other orders or timings are safe, or that the app has no "
                "other bug."
            ),
        )
        return cls(record, trace)

    def digest(self) -> str:
        return self.trace.digest()

    @property
    def content(self) -> bytes:
        return self.trace.to_bytes()

    @property
    def required(self) -> int:
        """Clean attempts for green. An edit to the record can raise this, but not lower it."""
        return max(self.record.clean_attempts, _needed(self.trace))

    def check(self) -> None:
        """Refuse a trace that is no finding, or that reaches outside the workspace."""
        _check(self.trace)

    def check_environment(self) -> None:
        lookup = templates.lookup_in(find_variables(self.trace.config))
        for part in _variables(self.trace.config):
            lookup(part)

    def covers(self, other: object) -> bool:
        """Whether saving `other`, which has the same id, would add nothing but new timings."""
        return (
            isinstance(other, RecoveryGuard)
            and self.required >= other.required
            and _replayed_settings(self.trace) == _replayed_settings(other.trace)
        )

    def plan(self) -> Iterator[Block]:
        """Tell what running it would do, without importing or starting anything."""
        trace, config = self.trace, self.trace.config
        facts = [("Folder", trace.root)]
        for name, process in config.processes.items():
            env = [f"{key}={value}" for key, value in process.env.items()]
            words = (
                word if word.split() == [word] else repr(word) for word in (*env, *process.command)
            )
            facts.append((f"Runs {name}", " ".join(words)))
        functions = (f for op in config.requests for f in (op.check, op.call) if isinstance(f, str))
        commands = (f"{' '.join(op.exec)} in {op.service}" for op in config.requests if op.exec)
        others = {
            "Builds and runs": _compose_files(config),
            "Compose project": [config.project_name or ""],
            "Profiles": config.profiles,
            "Reads": [str(config.env_file or ""), str(config.ca_file or "")],
            "Imports": list(functions),
            "Executes": list(commands),
            "Proxies": [f"{link.listen} to {link.upstream}" for link in config.links],
            "Sends to": [config.base_url, *(op.base_url or "" for op in config.requests)],
            "Variables": [part.text for part in _variables(config)],
        }
        for label, values in others.items():
            if listed := ", ".join(dict.fromkeys(filter(None, values))):
                facts.append((label, listed))
        yield Facts(tuple(facts))
        steps = []
        for action in trace.actions:
            if isinstance(action, Send):
                steps.append(Text(f"{action.name}: {config.operations[action.name].label}"))
            elif isinstance(action, Hold):
                steps.append(Text(action.name, "warn"))
            elif isinstance(action, Inject):
                steps.append(Text(f"{action.name}, and recover", "warn"))
        yield Items(tuple(steps), numbered=True)


def _needed(trace: Trace) -> int:
    assert trace.replay
    attempted, reproduced = trace.replay.attempted, trace.replay.reproduced
    return clean_attempts(attempted, reproduced, trace.config.replay_attempts)


def _check(trace: Trace) -> int:
    """Refuse a trace that cannot be a guard, and return the clean attempts that it needs."""
    if trace.failure is None or trace.ending != "complete":
        raise ConfigError("No promise broke in this run, so there is no finding to guard.")
    if trace.replay is None:
        raise ConfigError(
            "The failure was never replayed. Promote what `Replayer(trace).replay()` returns."
        )
    if not trace.replay.reproduced:
        remedy = "Raise replay_attempts, and try again."
        if state := trace.stack.outliving:
            remedy = (
                f"State that outlives a reset may be hiding it: {state}. A private copy has "
                "no such state: see fresh_volumes."
            )
        raise ConfigError(
            f"The failure came back in none of {count(trace.replay.attempted, 'replay')}, so a "
            f"guard would be green with the bug still there. {remedy}"
        )
    if trace.blockers:
        raise ConfigError(f"It could not be replayed elsewhere: {' '.join(trace.blockers)}")
    if trace.stack.engine == "custom":
        raise ConfigError(
            "It ran on a harness's own topology, which `ordeal verify` cannot start. Describe the "
            "stack with a Compose file or compose.processes, or replay the trace in that harness."
        )
    _check_paths(trace)
    return _needed(trace)


def _check_paths(trace: Trace) -> None:
    workspace, config = trace.workspace, trace.config
    folder = inside(workspace, trace.root, "The config's folder")
    named = [("file", path) for path in config.files]
    named += (("env_file", str(config.env_file or "")), ("ca_file", str(config.ca_file or "")))
    for key, path in named:
        if path:
            inside(workspace, path, f"compose.{key}", start=folder)
    for path in _compose_files(config):
        inside(workspace, path, "The Compose file", start=folder)
    here = re.compile(rf"(?<![^=:\s'\"]){re.escape(str(workspace))}(?![^/:\s'\"])")
    for name, process in config.processes.items():
        for word in (*process.command, *process.env.values()):
            what = f"A path in compose.processes.{name}"
            # In a second checkout it would run the first one's code, and judge that.
            if here.search(word):
                raise ConfigError(
                    f"{what}, {word!r}, names this checkout. Write it from the config's folder."
                )
            for path in re.findall(r"(?<![^=:\s'\"])\.\./[^:\s'\"]*", word):
                inside(workspace, path, what, start=folder)


def _compose_files(config: ComposeConfig) -> list[str]:
    """Return the files that Compose would read, from the config's folder.

    Unless they are named, they may come from a folder further up, or from COMPOSE_FILE.
    """
    if config.processes:
        return []
    from ..compose.topology import compose_files

    try:
        env_file = str(config.env_file) if config.env_file else None
        paths = compose_files(config.folder, config.files, env_file)
    except ConfigError:  # Starting the stack says what is missing, and the other guards still run.
        return list(config.files)
    return [os.path.relpath(path, config.folder) for path in paths]


def _variables(config: ComposeConfig) -> list[templates.Part]:
    words = [[*process.command, *process.env.values()] for process in config.processes.values()]
    return [*variables(config), *templates.placeholders(words, "env")]


def _replayed_settings(trace: Trace) -> tuple[object, ...]:
    config = trace.config
    kept = (name for name in config.__struct_fields__ if name not in {*_SEARCH_ONLY, "requests"})
    sent = {action.name for action in trace.actions if isinstance(action, Send)}
    # Every request's variables and check are loaded for a replay, even if it is not sent.
    loaded = variables(config), {f for op in config.requests for f in (op.check, op.call)} - {None}
    return (
        [getattr(config, name) for name in kept],
        {name: config.operations[name] for name in sent},
        loaded,
    )
