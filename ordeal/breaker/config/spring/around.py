"""The retry, time limiter, rate limiter and bulkhead that stand around a breaker.

Only an annotation in Java binds one to a method. Sharing the breaker's name is the custom, so such
a one is taken to apply, and the report says so.
"""

from collections.abc import Sequence
from typing import Any

from ....core.errors import did_you_mean
from ....report.words import count
from ..traffic import MAX_ATTEMPTS
from ..values import show
from . import binder as read
from .binder import Binder, Keys
from .guesses import Question, toml_line
from .keys import BREAKER, BULKHEAD, RATE_LIMITER, RETRY, THREAD_POOL, TIME_LIMITER, Module
from .properties import relaxed

_ASSUMED_CORES = 4


class Around:
    """Binds them all.

    Attributes:
        traffic: The settings that they give to `Traffic`.
        retry: The levels of the retry, if one applies.
        time_limiter: It is the time limiter that ends a hung call, as the breaker sees it.
        limiters: Whether each is inside the breaker, by the outcome of a call that it turns away.
    """

    def __init__(self, binder: Binder) -> None:
        self._binder = binder
        self.traffic: dict[str, Any] = {}
        self.limiters: dict[str, bool] = {}
        self.time_limiter = False
        self.retry = self._retry()
        self._timeout()
        self._rate_limiter()
        self._bulkhead()

    def _choose(self, module: Module, *, unless_named: bool = False) -> str | None:
        """Return the name of the one that applies."""
        binder, sections = self._binder, self._binder.sections
        section, choice = sections.modules[module], binder.options.choice(module, binder.name)
        if isinstance(choice, str) and (sections.has(module, choice) or choice == "default"):
            return choice
        if choice in (False, "", "none"):
            return None
        levels = section.instances | section.configs
        if isinstance(choice, str):
            hint = did_you_mean(choice[:100], [level.name for level in levels.values()])
            binder.problems.append(f"There is no {module.noun} named {choice[:100]!r}. {hint}")
            return None
        if choice:
            return binder.name
        own, default = sections.has(module, binder.name), "default" in section.configs
        if not unless_named and (own or (default and not section.instances)):
            return binder.name
        if module is TIME_LIMITER and (default or sections.cloud):
            return self._guess_time_limiter()
        others = [
            each.name for key, each in section.instances.items() if key not in sections.breakers
        ]
        if others := [binder.name] if own else [*others[:10], *(["default"] if default else [])]:
            binder.notes.append(
                f"No {module.noun} is taken to apply. If one does, set "
                f"breaker.spring.{module.option} to its name: {', '.join(others)}."
            )
        return None

    def _guess_time_limiter(self) -> str | None:
        name = self._binder.name
        question = Question(
            "whether the default time limiter applies",
            f"{name} has no time limiter of its own name. Spring Cloud, or @TimeLimiter, would "
            'give it the default one: answer "default", or false for none.',
            "breaker.spring.time_limiter",
            toml_line(name, "default" if self._binder.sections.cloud else False),
        )
        options = ("default", None) if self._binder.sections.cloud else (None, "default")
        return self._binder.guesses.pick(TIME_LIMITER, options, question)

    def _applies(self, module: Module, name: str, what: str) -> None:
        own = self._binder.sections.has(module, name) and name != "default"
        which = f"{module.noun} {name}" if own else f"default {module.noun}"
        self._binder.notes.append(
            f"The {which} is taken to apply: {what}. If it does not, set "
            f"breaker.spring.{module.option} = false."
        )

    def _is_inside(self, module: Module) -> bool:
        def order(each: Module) -> tuple[int, int]:
            source = self._binder.sections.modules[each].order
            given = self._binder.read(source, read.integer) if source and source.text else None
            return each.order if given is None else given, each.order

        return order(module) > order(BREAKER)

    def _retry(self) -> Sequence[Keys] | None:
        binder = self._binder
        if (name := self._choose(RETRY)) is None:
            return None
        levels = binder.levels(RETRY, name)
        attempts = min(binder.value(levels, "maxAttempts", read.whole) or 3, MAX_ATTEMPTS)
        inside = self._is_inside(RETRY)
        self.traffic |= {"attempts": attempts, "retry_inside": inside}
        self.traffic |= self._retry_waits(levels)
        side = "inside" if inside else "outside"
        self._applies(RETRY, name, f"{count(attempts, 'attempt')}, {side} the breaker")
        return levels

    def _retry_waits(self, levels: Sequence[Keys]) -> dict[str, Any]:
        binder = self._binder
        for name, source in binder.names(levels, "intervalBiFunction"):
            text = f"{source.place}: how long {name[:200]} waits depends on your code."
            question = Question(
                "the wait between retries", text, "breaker.traffic", "retry_wait = 0.5"
            )
            return {"retry_wait": binder.guesses.pick(source, (0.5, 0, 2, 10, 60), question)}
        # Only a level that sets the wait builds it, from its own keys and four of its bases'.
        setters = [index for index, level in enumerate(levels) if "waitDuration" in level]
        levels = levels[: max(setters, default=-1) + 1]
        waits = binder.values(levels, retry_wait=("waitDuration", read.duration))
        factor = binder.value(levels[-1:], "randomizedWaitFactor", read.jitter)
        multiplier = binder.value(levels, "exponentialBackoffMultiplier", read.multiplier)
        random = binder.value(levels, "enableRandomizedWait", read.flag)
        if binder.value(levels, "enableExponentialBackoff", read.flag):
            waits["retry_multiplier"] = multiplier or 1.5
            factor = factor if multiplier else None
            if multiplier and (factor is not None or not random):
                waits |= binder.values(
                    levels, max_retry_wait=("exponentialMaxWaitDuration", read.period)
                )
        if random:
            waits["retry_jitter"] = 0.5 if factor is None else factor
        return waits

    def _timeout(self) -> None:
        binder, client = self._binder, self._client_timeout()
        if client is not None:
            self.traffic["timeout"] = client
        if (name := self._choose(TIME_LIMITER)) is not None:
            limit = (
                binder.value(binder.levels(TIME_LIMITER, name), "timeoutDuration", read.period) or 1
            )
            if not self._is_inside(TIME_LIMITER):
                binder.notes.append("The time limiter is outside the breaker, which never sees it.")
            elif client is not None and client < limit:
                binder.notes.append(f"The client gives up before the time limiter's {show(limit)}.")
            else:
                self.traffic["timeout"], self.time_limiter = limit, True
                what = f"a call ends after {show(limit)}, with a TimeoutException"
                self._applies(TIME_LIMITER, name, what)
        if "timeout" not in self.traffic:
            binder.notes.append("The files give no client timeout, so that of the traffic is used.")

    def _client_timeout(self) -> float | None:
        binder = self._binder
        if binder.options.timeout is not None:
            return binder.options.timeout
        sources = binder.sections.client_timeouts
        own = [each for key, each in sources.items() if key[-2] == relaxed(binder.name)]
        given = (
            (binder.read(each, read.duration), each)
            for each in own or sources.values()
            if each.text
        )
        found = {seconds: each for seconds, each in given if seconds}
        if not found:
            return None
        places = "; ".join(each.place for each in found.values())
        text = f"Which timeout ends a call through {binder.name} depends on your code: {places}."
        question = Question(
            "which client timeout applies", text, "breaker.traffic", f"timeout = {max(found):g}"
        )
        seconds = binder.guesses.pick("client", sorted(found, reverse=True), question)
        binder.notes.append(f"The client's timeout is taken from {found[seconds].place}.")
        return seconds

    def _rate_limiter(self) -> None:
        if (name := self._choose(RATE_LIMITER)) is None:
            return
        given = {"rate_limit": 50, "rate_period": 0, "rate_wait": 5} | self._binder.values(
            self._binder.levels(RATE_LIMITER, name),
            rate_limit=("limitForPeriod", read.whole),
            rate_period=("limitRefreshPeriod", read.duration),
            rate_wait=("timeoutDuration", read.duration),
        )
        if given["rate_period"]:  # The default period, 500 ns, holds no call back.
            self.traffic |= given
            self.limiters["rate_limited"] = self._is_inside(RATE_LIMITER)
            what = f"{count(given['rate_limit'], 'call')} in {show(given['rate_period'])}"
            self._applies(RATE_LIMITER, name, what)

    def _bulkhead(self) -> None:
        """An annotation means the semaphore unless it says otherwise, so that one goes first."""
        binder = self._binder
        pool_named = binder.options.choice(THREAD_POOL, binder.name) not in (
            None,
            False,
            "",
            "none",
        )
        name = self._choose(BULKHEAD, unless_named=pool_named)
        pool = self._choose(THREAD_POOL, unless_named=name is not None)
        if name is not None and pool is not None:
            binder.problems.append("A call passes one bulkhead: name bulkhead or thread_pool.")
        if name is not None:
            self.traffic |= {"bulkhead": 25} | binder.values(
                binder.levels(BULKHEAD, name),
                bulkhead=("maxConcurrentCalls", read.whole_or_zero),
                bulkhead_wait=("maxWaitDuration", read.duration),
            )
            self._applies(BULKHEAD, name, f"{count(self.traffic['bulkhead'], 'call')} at once")
        elif pool is not None:
            self._thread_pool(pool)
        if "bulkhead" in self.traffic:
            self.limiters["bulkhead_full"] = self._is_inside(BULKHEAD)

    def _thread_pool(self, name: str) -> None:
        given = {"bulkhead_queue": 100} | self._binder.values(
            self._binder.levels(THREAD_POOL, name),
            bulkhead=("maxThreadPoolSize", read.whole),
            bulkhead_core=("coreThreadPoolSize", read.whole),
            bulkhead_queue=("queueCapacity", read.whole_or_zero),
        )
        if "bulkhead" not in given:
            given["bulkhead"] = max(_ASSUMED_CORES, given.get("bulkhead_core", 0))
            self._binder.warnings.append(
                f"The thread pool has a thread for each processor, and {given['bulkhead']} are "
                "assumed. Set bulkhead under [breaker.traffic]."
            )
        self.traffic |= given
        self._applies(THREAD_POOL, name, count(given["bulkhead"], "thread"))
