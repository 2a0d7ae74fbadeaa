"""Which of the model's errors a Java exception class catches, its subclasses included.

Resilience4j looks only at the class that is thrown, never at its cause. The table supposes that a
listed class is one that the client really throws.
"""

import re
from typing import NamedTuple

from ..values import ERRORS, SETBACKS, Setback

_WEB = "org.springframework.web.client."
_REACTIVE = "org.springframework.web.reactive.function.client."
_R4J = "io.github.resilience4j."
_LIMITER_TIMEOUT = "java.util.concurrent.TimeoutException"
_OWN_SIDE = tuple(each for each in SETBACKS if each not in ERRORS)

_TABLE: dict[tuple[Setback, ...], tuple[str, ...]] = {
    SETBACKS: ("java.lang.Throwable", "java.lang.Exception"),
    ERRORS: (
        f"{_WEB}RestClientException",
        f"{_REACTIVE}WebClientException",
        "feign.FeignException",
    ),
    ("timeout", "refused"): (
        "java.io.IOException",
        f"{_WEB}ResourceAccessException",
        f"{_REACTIVE}WebClientRequestException",
        "feign.RetryableException",
        "jakarta.ws.rs.ProcessingException",
        "javax.ws.rs.ProcessingException",
    ),
    ("timeout",): (
        _LIMITER_TIMEOUT,
        "java.io.InterruptedIOException",
        "java.net.SocketTimeoutException",
        "java.net.http.HttpTimeoutException",
        "io.netty.handler.timeout.TimeoutException",
        "io.netty.handler.timeout.ReadTimeoutException",
    ),
    ("refused",): (
        "java.net.ConnectException",
        "java.net.SocketException",
        "org.apache.http.conn.HttpHostConnectException",
        "org.apache.hc.client5.http.HttpHostConnectException",
    ),
    ("http_5xx",): (
        f"{_WEB}HttpServerErrorException",
        f"{_WEB}HttpServerErrorException.ServiceUnavailable",
        f"{_WEB}HttpStatusCodeException",
        f"{_WEB}RestClientResponseException",
        f"{_REACTIVE}WebClientResponseException",
        f"{_REACTIVE}WebClientResponseException.ServiceUnavailable",
        "feign.FeignException.FeignServerException",
        "feign.FeignException.ServiceUnavailable",
        *(
            f"{root}.ws.rs.{name}Exception"
            for root in ("jakarta", "javax")
            for name in ("WebApplication", "ServerError", "ServiceUnavailable")
        ),
    ),
    ("rejected",): (f"{_R4J}circuitbreaker.CallNotPermittedException",),
    ("bulkhead_full",): (f"{_R4J}bulkhead.BulkheadFullException",),
    ("rate_limited",): (f"{_R4J}ratelimiter.RequestNotPermitted",),
    (): (
        "java.lang.ArithmeticException",
        "java.lang.IllegalArgumentException",
        "java.lang.NullPointerException",
        "java.lang.NumberFormatException",
        "java.io.FileNotFoundException",
        "java.net.UnknownHostException",
        "java.util.NoSuchElementException",
        f"{_WEB}HttpClientErrorException",
    ),
}
_CLASSES = {name: errors for errors, names in _TABLE.items() for name in names}

# The model's only status is 503, so the classes for other statuses catch nothing in it. Nor do
# those that are about a request's own content or rights.
_UNRELATED = re.compile(
    rf"({_WEB}Http(Client|Server)ErrorException|{_REACTIVE}WebClientResponseException"
    r"|feign.FeignException)\.\w+"
    r"|(jakarta|javax)\.validation\..*|org\.springframework\.(security|web\.bind)\..*"
    r"|(jakarta|javax)\.ws\.rs\.(ClientError|BadRequest|NotFound|Forbidden|NotAuthorized)Exception"
)

# These clients throw classes of their own for what the network does. So next to one of theirs, a
# bare I/O or timeout class is in doubt.
WRAPPING_CLIENTS = (_WEB, _REACTIVE, "feign.", "jakarta.ws.rs.", "javax.ws.rs.")
_WRAPPED = ("java.io.", "java.net.", "io.netty.", "org.apache.", _LIMITER_TIMEOUT)


class Catch(NamedTuple):
    """What a class or a predicate matches for sure, what it may match, and why that is in doubt."""

    sure: tuple[Setback, ...]
    maybe: tuple[Setback, ...] = ()
    why: str = ""


def plain_name(name: str) -> str:
    """Spring takes a nested class with either `$` or a dot."""
    return name.replace("$", ".")


def catch_of(name: str, *, wrapping_client: bool, time_limiter: bool) -> Catch:
    """With a time limiter, a timeout is its TimeoutException, whatever the client would throw."""
    known = _CLASSES.get(name, () if _UNRELATED.fullmatch(name) else None)
    if known == SETBACKS or (time_limiter and name == _LIMITER_TIMEOUT):
        return Catch(known or ())
    if name == "java.lang.RuntimeException":
        catch = Catch(_OWN_SIDE, ERRORS, ": some clients throw checked exceptions")
    elif known is None:
        catch = Catch((), ERRORS)
    elif wrapping_client and name == _LIMITER_TIMEOUT:
        why = ": there is no time limiter to throw it, and your client has classes of its own"
        catch = Catch((), known, why)
    elif wrapping_client and name.startswith(_WRAPPED):
        why = ": RestTemplate, WebClient and Feign wrap it in classes of their own"
        catch = Catch((), known, why)
    else:
        catch = Catch(known)
    if not time_limiter:
        return catch
    return Catch(_but_timeouts(catch.sure), _but_timeouts(catch.maybe), catch.why)


def _but_timeouts(errors: tuple[Setback, ...]) -> tuple[Setback, ...]:
    return tuple(each for each in errors if each != "timeout")
