"""Refusing actions that a config does not allow, or that could not have happened in their order."""

from collections.abc import Sequence

from ...core.errors import ConfigError
from ..config import ComposeConfig
from ..faults import Target
from .actions import Action, Check, Hold, Inject, Release, Restore, Send, Start


def check_actions(actions: Sequence[Action], config: ComposeConfig) -> None:
    operations, targets = config.operations, set(config.targets)
    links = {link.name for link in config.links}
    given = {
        name: set(op.needs).difference(config.initial_state)
        for name, op in config.workload.ops.items()
    }
    in_place: list[Target] = []
    start, holding = 0, False

    def refuse(problem: str) -> ConfigError:
        return ConfigError(f"actions[{index}] ({action.name}) {problem}.")

    def check_waits(action: Send | Inject | Restore | Release) -> None:
        for event in action.after:
            if not start < event.step < index:
                raise refuse(f"waits for action {event.step}, which is not before it")
            if (event.what == "reached") is not isinstance(actions[event.step], Hold):
                raise refuse(f"waits for what action {event.step} cannot do")

    for index, action in enumerate(actions):
        if type(action) is Send:
            needs = given.get(action.name)
            if needs is None:
                raise refuse("is not one of the config's requests")
            if action.window is (not in_place):
                raise refuse("says wrongly whether it is in a fault window")
            if needs or action.uses:
                if not needs <= action.uses.keys():
                    raise refuse(f"does not say where {min(needs - action.uses.keys())!r} is from")
                for name, place in action.uses.items():
                    source = actions[place] if start <= place < index else None
                    if not (type(source) is Send and name in operations[source.name].capture):
                        raise refuse(f"takes {name!r} from action {place}, which does not give it")
            if action.after:
                check_waits(action)
            if action.stream and not action.client:
                raise refuse("is a stream, which needs a client of its own")
        elif isinstance(action, Inject):
            check_waits(action)
            if action.target not in targets:
                raise refuse("is not a fault that the config allows")
            if any(target.service == action.service for target in in_place):
                raise refuse("comes while another fault is in place there")
            in_place.append(action.target)
        elif isinstance(action, Restore):
            check_waits(action)
            if action.target not in in_place:
                raise refuse("undoes a fault that is not in place")
            in_place.remove(action.target)
        elif isinstance(action, Hold):
            if action.link not in links or holding:
                raise refuse("is not on a link of the config, or comes during another hold")
            holding = True
        elif isinstance(action, Release):
            check_waits(action)
            if not holding:
                raise refuse("has no hold before it")
            holding = False
        elif isinstance(action, Check) and holding:
            raise refuse("comes before the hold is released")
        elif isinstance(action, Start):
            start, in_place, holding = index, [], False
    if actions and not isinstance(action := actions[index := 0], Start):
        raise refuse("is out of place: a trace begins with a start")
