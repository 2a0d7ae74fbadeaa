"""The one door from a run's raw values to a trace."""

from collections.abc import Mapping
from typing import Literal

from msgspec import structs

from ...core.files import workspace_root
from ..config import ComposeConfig
from . import steps
from .actions import Action, Check, Hold, Inject, Release, Restore, Seen, Send, Start, rounded
from .entries import Answer, Recovered
from .portable import make_portable
from .redaction import Redactor
from .run import Run
from .steps import Step
from .trace import Trace
from .v2 import Ending, Engine, Stack

_MOST_CALLS = 200


class Recorder:
    """Makes traces. Scrubbing comes last, since a secret may be learnt late."""

    def __init__(
        self, config: ComposeConfig, engine: Engine, environment: Mapping[str, str] = {}
    ) -> None:
        self._config, self._engine = config, engine
        self._portable = make_portable(config, environment)
        self._workspace = workspace_root(config.folder)
        self.redactor = Redactor(config, self._portable, environment, self._workspace)

    @property
    def blockers(self) -> tuple[str, ...]:
        """Why a trace of this config could not be replayed without it."""
        return self._portable.blockers

    def trace(
        self,
        run: Run,
        purpose: Literal["exploration", "replay"],
        ending: Ending = "complete",
        error: str = "",
    ) -> Trace:
        history, failure, clean = run.history, run.failure, self.redactor
        shown = run.shown or [(step.id, step) for step in history.steps]
        excerpt = ""
        if failure:
            answer = history.answer(failure.action_index)
            if answer and answer.response:
                excerpt = clean.line(" ".join(answer.response.text[:64_000].split()), 200)
            failure = structs.replace(
                failure,
                message=clean.promise(failure.message),
                detail=clean.line(failure.detail),
                action_index=next(step.id for id, step in shown if id == failure.action_index),
            )
        facts = history.facts
        return Trace(
            purpose=purpose,
            ending=ending,
            error=clean.line(error.partition("\n")[0]),
            root=self._config.folder.relative_to(self._workspace).as_posix(),
            settings=self._portable.settings,
            blockers=self._portable.blockers,
            stack=Stack(
                self._engine, facts.adopted, facts.lasting, dict(facts.images), dict(run.carried)
            ),
            failure=failure,
            healing=run.healing,
            one_outcome=history.one_outcome,
            logs={
                name: tuple(clean.line(line.rstrip()) for _, line in lines)
                for name, lines in run.logs.items()
            },
            log_times={
                name: times
                for name, lines in run.logs.items()
                if (times := tuple(round(at, 3) for at, _ in lines if at is not None))
            },
            actions=tuple(self._action(run, id, step) for id, step in shown),
            excerpt=excerpt,
            workspace=self._workspace,
            origin=self._config,
        )

    def _action(self, run: Run, id: int, step: Step) -> Action:
        """Join a step with the entries that the history has under `id`."""
        history, do = run.history, step.do
        began, end = history.began.get(id, history.entries[-1].at), history.ended.get(id)
        at, seconds = rounded(began), rounded(end.at - began if end else 0)
        value = end.value if end else None
        match do:
            case steps.Call():
                answer = value if isinstance(value, Answer) else Answer(error="skipped")
                return Send(
                    do.name,
                    do.uses,
                    do.timeout,
                    bool(history.settings[id].faults),
                    at,
                    seconds,
                    self.redactor.path(answer.path),
                    answer.status,
                    answer.error,
                    answer.body,
                    answer.polls,
                    {name: self.redactor.value(item) for name, item in answer.captured.items()},
                    run.broken.get(id, ()),
                    step.client,
                    step.after,
                    do.tentative,
                    do.stream,
                    run.excused.get(id, ()),
                    answer.unchanged,
                    answer.failed,
                    rounded(answer.failed_seconds),
                )
            case steps.Start():
                return Start(at, seconds, do.jobs, rounded(do.rest))
            case steps.Inject():
                wait = rounded(do.wait)
                return Inject(*do.target, do.replica, wait, at, seconds, step.client, step.after)
            case steps.Restore():
                (landed, note, forced), held, _ = (
                    value if isinstance(value, Recovered) else Recovered()
                )
                waits = rounded(held), rounded(do.rest)
                return Restore(
                    *do.target, *waits, at, seconds, landed, note, step.after, do.probe, forced
                )
            case steps.Hold():
                landed = history.landed(id)
                return Hold(do.link, do.label, do.occurrence, do.reply, at, seconds, landed)
            case steps.Release():
                return Release(do.discard, step.after, at)
            case steps.Check():
                first = history.settings[id].episode
                seen = []
                if first is not None and isinstance(history.steps[first].do, steps.Hold):
                    seen = history.traffic(history.began[first], began + seconds)[:_MOST_CALLS]
                calls = tuple(
                    Seen(link, self.redactor.path(call.label), rounded(call.at - history.origin))
                    for link, call in seen
                )
                return Check(do.ready, rounded(do.rest), at, seconds, calls)
