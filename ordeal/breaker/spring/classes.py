"""Which of the model's errors a Java exception class catches, its subclasses included.

Resilience4j looks only at the class that is thrown, never at its cause. The table supposes that a
listed class is one that the client really throws.
"""

from ..settings import ERRORS, Error

_WEB = "org.springframework.web.client."
_REACTIVE = "org.springframework.web.reactive.function.client."
_R4J = "io.github.resilience4j."

_TABLE: dict[tuple[Error, ...], tuple[str, ...]] = {
    ERRORS: (
        "java.lang.Throwable",
        "java.lang.Exception",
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
        "java.util.concurrent.TimeoutException",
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
    # The model's only status is 503, so classes for other statuses catch nothing in it.
    (): (
        "java.lang.IllegalArgumentException",
        "java.lang.NullPointerException",
        "java.net.UnknownHostException",
        "java.util.NoSuchElementException",
        f"{_WEB}HttpClientErrorException",
        "feign.FeignException.FeignClientException",
        f"{_R4J}circuitbreaker.CallNotPermittedException",
        f"{_R4J}bulkhead.BulkheadFullException",
        f"{_R4J}ratelimiter.RequestNotPermitted",
        *(
            f"{outer}.{status}"
            for outer in (
                f"{_WEB}HttpClientErrorException",
                f"{_REACTIVE}WebClientResponseException",
                "feign.FeignException",
            )
            for status in ("BadRequest", "Unauthorized", "Forbidden", "NotFound", "Conflict")
        ),
        *(
            f"{outer}.{status}"
            for outer in (
                f"{_WEB}HttpServerErrorException",
                f"{_REACTIVE}WebClientResponseException",
                "feign.FeignException",
            )
            for status in ("InternalServerError", "BadGateway", "GatewayTimeout")
        ),
    ),
}

CLASSES = {name: errors for errors, names in _TABLE.items() for name in names}

# Some clients throw timeouts and refusals as checked exceptions, and others wrap them.
DEPENDS_ON_CLIENT = "java.lang.RuntimeException"

# These clients wrap what the network throws, so next to one of theirs a bare I/O class is in doubt.
WRAPPING_CLIENTS = (_WEB, _REACTIVE, "feign.", "jakarta.ws.rs.", "javax.ws.rs.")
WRAPPED = ("java.io.", "java.net.", "io.netty.", "org.apache.")


def plain_name(name: str) -> str:
    """Spring takes a nested class with either `$` or a dot."""
    return name.replace("$", ".")
