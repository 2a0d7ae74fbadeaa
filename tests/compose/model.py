"""Apps as plain functions over actions, so that planning and shrinking can be tried in bulk."""

from pathlib import Path

from msgspec import structs

from ordeal import ComposeConfig, Failure, Trace
from ordeal.compose import Restore, Send, Unit
from ordeal.compose.planner import Planner
from ordeal.compose.portable import make_portable
from ordeal.compose.run import Run
from ordeal.compose.trace import Stack


def config_of(*requests, **settings):
    defaults = {"base_url": "http://127.0.0.1:1", "services": ["a", "b"], "faults": ["kill"]}
    return ComposeConfig(requests=requests, **defaults | settings)


def perform(config, actions, breaks=lambda done: False, run=None):
    """Record actions until `breaks(the actions so far)` is true of a judged request."""
    run = run or Run()
    run.units = [Unit(name) for name in config.services]
    for action in actions:
        index = len(run.actions)
        if isinstance(action, Restore):
            action = structs.replace(action, landed=True)
        run.actions.append(action)
        if isinstance(action, Send) and not action.window:
            if breaks(run.actions):
                run.actions[-1] = structs.replace(action, status=404, broken=("status",))
                run.failure = Failure("unexpected_status", "it must hold", index, action.name)
                break
            run.values[index] = dict.fromkeys(config.operations[action.name].capture, index)
    return Trace(
        purpose="exploration",
        ending="complete",
        root=".",
        settings=make_portable(config).settings,
        stack=Stack("processes"),
        actions=tuple(run.actions),
        failure=run.failure,
        workspace=Path.cwd(),
    )


def explored(config, breaks=lambda done: False):
    run = Run()
    return perform(config, Planner(config, run, lambda event: None), breaks, run)
