"""A plan whose breakers come from Spring's files. A doubt is settled if it changes no verdict."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.validate import convert
from .config.breaker import BreakerConfig
from .config.outage import Outage
from .config.spring.guesses import Needs
from .config.spring.options import Options
from .config.spring.reading import Application, Meaning
from .config.traffic import Traffic
from .config.values import SETBACKS
from .gate.limits import Result, as_tolerated, worst
from .gate.trials import worst_run, worst_tolerated
from .model import BreakerModel
from .plan_file import PlanFile, under
from .simulate.run import Run

_KINDS = {"http_5xx": "http_503", "refused": "refused"}


class SpringPlan:
    def __init__(self, plan: PlanFile, table: dict[str, Any], folder: Path) -> None:
        table = dict(table)
        self._traffics: dict[Hashable, Traffic] = {}
        # The client's timeout is weighed against the time limiter's, so it overrides nothing.
        timeout = plan.traffic_over({}).timeout if "timeout" in plan.traffic else None
        self._plan = replace(
            plan, traffic={k: v for k, v in plan.traffic.items() if k != "timeout"}
        )
        with under("breaker.spring"):
            file = convert(table.pop("file"), str, key="file")
            self.instance = table.pop("instance", None)
            if self.instance is not None:
                convert(self.instance, str, key="instance")
            options = Options.of(timeout=timeout, **table)
        kinds = {each.kind for each in (*plan.drills, *plan.incidents, *plan.tolerate)}
        met = [each for each in SETBACKS if each not in _KINDS or _KINDS[each] in kinds]
        self.application = Application(folder / file, replace(options, outcomes=met))

    def model(self, name: str) -> BreakerModel | Needs:
        found = self.application.settle(name, self._verdict)
        if isinstance(found, Needs):
            return found
        return self._model(self._to_show(found))

    def _to_show(self, meanings: Sequence[Meaning]) -> Meaning:
        """Show the answers least likely to give this verdict, so that its cause is a sure one."""
        if len(meanings) == 1:
            return meanings[0]
        pick = min if self._verdict(meanings[0]) == ("met", "met") else max
        return pick(
            meanings, key=lambda each: len({*each.config["records"]} - {*each.config["ignores"]})
        )

    def _model(self, meaning: Meaning) -> BreakerModel:
        around = meaning.origin.traffic
        if around not in self._traffics:
            self._traffics[around] = self._plan.traffic_over(dict(around))
        notes = meaning.origin.notes
        if not self._plan.traffic.keys() & {"interval", "rate", "arrivals"}:
            notes += ("The pace of calls is assumed. Give yours under [breaker.traffic].",)
        origin = replace(meaning.origin, notes=notes, traffic=())
        config = BreakerConfig(**meaning.config, origin=origin)
        return BreakerModel(self._plan.config(config), self._traffics[around])

    def _verdict(self, meaning: Meaning) -> tuple[Result, Result]:
        plan, model = self._plan, self._model(meaning)
        config, traffic, limits = model.config, model.traffic, plan.limits

        def run(outage: Outage) -> Run:
            return worst_run(limits, config, traffic, outage)

        production = [limits.as_incident(run(each)) for each in plan.incidents]
        production += (
            as_tolerated(worst_tolerated(config, traffic, each)) for each in plan.tolerate
        )
        return worst(limits.as_drill(run(each)) for each in plan.drills), worst(production)
