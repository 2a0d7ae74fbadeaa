"""Every key of Resilience4j's Spring module, by what it does to the breaker."""

from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from .properties import relaxed

_COMMON = "baseConfig eventConsumerBufferSize writableStackTraceEnabled"
_HEALTH = "registerHealthIndicator allowHealthIndicatorToFail"
_BACKOFF = (
    "enableExponentialBackoff exponentialBackoffMultiplier "
    "enableRandomizedWait randomizedWaitFactor"
)
_LOWEST = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Module:
    """One of the library's decorators.

    Attributes:
        prefix: What follows `resilience4j.`, relaxed.
        option: Our key that says which instance applies.
        order: That of its aspect, unless it is set. The lowest is the outermost.
        read: The keys that bear on a verdict.
        harmless: The keys that do not.
        renamed: Keys of old versions, and what stands for each now.
    """

    prefix: str
    option: str
    noun: str
    order: int
    read: str
    harmless: str
    renamed: tuple[tuple[str, str], ...] = ()

    @cached_property
    def keys(self) -> dict[str, str]:
        """Each key, by its relaxed name."""
        return {relaxed(key): key for key in f"{self.read} {self.harmless} {_COMMON}".split()}

    def meant(self, unknown: str) -> list[str]:
        """Return the keys that an unknown one was likely meant to be."""
        for old, new in self.renamed:
            if relaxed(old) == unknown:
                return new.split()
        return [self.keys[near] for near in get_close_matches(unknown[:100], self.keys, 1, 0.75)]


BREAKER = Module(
    "circuitbreaker",
    "instance",
    "breaker",
    _LOWEST - 4,
    "slidingWindowType slidingWindowSize minimumNumberOfCalls failureRateThreshold "
    "slowCallRateThreshold slowCallDurationThreshold permittedNumberOfCallsInHalfOpenState "
    f"waitDurationInOpenState exponentialMaxWaitDurationInOpenState {_BACKOFF} "
    "automaticTransitionFromOpenToHalfOpenEnabled maxWaitDurationInHalfOpenState "
    "transitionToStateAfterWaitDuration initialState recordExceptions ignoreExceptions "
    "recordFailurePredicate recordResultPredicate ignoreExceptionPredicate",
    f"{_HEALTH} ignoreClassBindingExceptions slidingWindowSynchronizationStrategy",
    (
        ("ringBufferSizeInClosedState", "slidingWindowSize minimumNumberOfCalls"),
        ("ringBufferSizeInHalfOpenState", "permittedNumberOfCallsInHalfOpenState"),
        ("waitInterval", "waitDurationInOpenState"),
    ),
)
RETRY = Module(
    "retry",
    "retry",
    "retry",
    _LOWEST - 5,
    f"maxAttempts waitDuration exponentialMaxWaitDuration {_BACKOFF} intervalBiFunction "
    "retryExceptions ignoreExceptions retryExceptionPredicate resultPredicate",
    "failAfterMaxAttempts consumeResultBeforeRetryAttempt",
    (("maxRetryAttempts", "maxAttempts"), ("waitDurationMillis", "waitDuration")),
)
RATE_LIMITER = Module(
    "ratelimiter",
    "rate_limiter",
    "rate limiter",
    _LOWEST - 3,
    "limitForPeriod limitRefreshPeriod timeoutDuration",
    f"{_HEALTH} subscribeForEvents",
    (("limitRefreshPeriodInMillis", "limitRefreshPeriod"), ("timeoutInMillis", "timeoutDuration")),
)
TIME_LIMITER = Module(
    "timelimiter",
    "time_limiter",
    "time limiter",
    _LOWEST - 2,
    "timeoutDuration",
    "cancelRunningFuture",
)
BULKHEAD = Module(
    "bulkhead",
    "bulkhead",
    "bulkhead",
    _LOWEST - 1,
    "maxConcurrentCalls maxWaitDuration",
    "fairCallHandlingEnabled",
    (("maxConcurrentCall", "maxConcurrentCalls"), ("maxWaitTime", "maxWaitDuration")),
)
THREAD_POOL = Module(
    "threadpoolbulkhead",
    "thread_pool",
    "thread pool",
    _LOWEST - 1,
    "maxThreadPoolSize coreThreadPoolSize queueCapacity",
    "keepAliveDuration contextPropagators",
)

AROUND = RETRY, RATE_LIMITER, TIME_LIMITER, BULKHEAD, THREAD_POOL
MODULES = {module.prefix: module for module in (BREAKER, *AROUND)}

SECTIONS = {
    "instances": "instances",
    "backends": "instances",
    "limiters": "instances",
    "configs": "configs",
}
BESIDE_SECTIONS = "tags", "metrics", "endpoints", "enabled"
BESIDE_MODULES = "scheduled", "thread", "micrometer", "timer", "cache", "metrics"
LISTS = "recordExceptions", "ignoreExceptions", "retryExceptions", "contextPropagators"
