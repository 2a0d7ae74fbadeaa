"""What a Python operation is given to talk to the app with."""

from collections.abc import Callable, Mapping
from functools import partialmethod

from ...net.response import NoResponse, Response
from .message import Endpoint, Message, encode_body, merged, target_at
from .request import Upload


class Unanswered(ConnectionError):
    """A request got no whole answer. An operation need not catch it."""

    def __init__(self, answer: NoResponse) -> None:
        super().__init__(answer.detail)
        self.answer = answer


class Session:
    """Sends requests to this copy of the stack, with the default headers and the client's cookies.

    Attributes:
        unique: This send's `{unique}`.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        headers: Mapping[str, str],
        unique: str,
        send: Callable[[Message], Response | NoResponse],
        locate: Callable[[str, int], tuple[str, int] | None],
    ) -> None:
        self._endpoint, self._headers, self.unique = endpoint, headers, unique
        self._send, self._locate = send, locate

    def request(
        self,
        method: str,
        path: str,
        *,
        headers: Mapping[str, str] = {},
        json: object = None,
        form: Mapping[str, object] | None = None,
        files: Mapping[str, Upload] = {},
        body: str | bytes | None = None,
    ) -> Response:
        """Send one request to `base_url`. With no answer, raise a ConnectionError."""
        content, kind = encode_body(json, form, files, body)
        fields = merged(merged(self._endpoint.headers | kind, self._headers), headers)
        target = target_at(self._endpoint, "/" + path.removeprefix("/"))
        answer = self._send(Message(self._endpoint, method.upper(), target, fields, content))
        if isinstance(answer, NoResponse):
            raise Unanswered(answer)
        return answer

    get = partialmethod(request, "GET")
    post = partialmethod(request, "POST")
    put = partialmethod(request, "PUT")
    patch = partialmethod(request, "PATCH")
    delete = partialmethod(request, "DELETE")

    def address(self, host: str, port: int) -> tuple[str, int]:
        """Return where this copy serves what the config calls `host:port`, for your own client."""
        if (found := self._locate(host, port)) is None:
            raise Unanswered(NoResponse("refused", f"{host} is down"))
        return found
