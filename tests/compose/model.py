"""Apps as plain functions over steps, so that planning and shrinking can be tried in bulk."""

from ordeal import ComposeConfig, Failure
from ordeal.compose import Unit
from ordeal.compose.faults import Landing
from ordeal.compose.history import steps
from ordeal.compose.history.entries import Answer, Entry, History, Recovered
from ordeal.compose.history.recorder import Recorder
from ordeal.compose.history.run import Run
from ordeal.compose.plan.planner import Plan
from ordeal.compose.plan.rounds import Rounds


def config_of(*requests, **settings):
    defaults = {"base_url": "http://127.0.0.1:1", "services": ["a", "b"], "faults": ["kill"]}
    return ComposeConfig(requests=requests, **defaults | settings)


def perform(config, script, breaks=None, run=None):
    """Record steps until `breaks(the actions so far)` is true of a judged request."""
    run = run or Run(History(config))
    history, recorder, done = run.history, Recorder(config, "processes"), []
    history.units = [Unit(name) for name in config.services]
    for step in script:
        history.add(step)
        history.record(Entry(step.id, step.id / 1000, "invoke"))
        do, value = step.do, None
        if isinstance(do, steps.Call):
            captured = dict.fromkeys(config.operations[do.name].capture, step.id)
            read_in_a_window = history.unfinished and config.operations[do.name].safe
            value = Answer(status=200, captured={} if read_in_a_window else captured)
        elif isinstance(do, steps.Restore):
            value = Recovered(Landing(True), do.held)
        history.record(Entry(step.id, step.id / 1000, "ok", value))
        if breaks:
            done.append(recorder._action(run, step.id, step))
            judged = isinstance(do, steps.Call) and not (history.unfinished or do.tentative)
            if judged and breaks(done):
                value.status, run.broken[step.id] = 404, ("status",)
                run.failure = Failure("unexpected_status", "it must hold", step.id, do.name)
                break
    if isinstance(script, Rounds):
        script.show()
    return recorder.trace(run, "exploration")


def replayed(config, script, rounds, breaks):
    run = Run(History(config))
    return perform(config, Rounds(run, script, rounds), breaks, run)


def explored(config, breaks=None):
    run = Run(History(config))
    plan = Plan(config, lambda event: None, steps.Start())
    return perform(config, plan.steps(run.history), breaks, run)
