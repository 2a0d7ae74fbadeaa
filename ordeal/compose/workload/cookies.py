"""One client's cookies."""

from email.message import Message as Fields
from http.cookiejar import CookieJar, DefaultCookiePolicy
from types import SimpleNamespace
from typing import Any
from urllib.request import Request as Address

from ...net.response import Response
from .message import Message, merged


class Jar:
    def __init__(self, source: "Jar | None" = None) -> None:
        # A test stack often serves plain HTTP with its production cookies, which say Secure.
        self._cookies = CookieJar(DefaultCookiePolicy(secure_protocols=("http", "https")))
        for cookie in list(source._cookies) if source else ():
            self._cookies.set_cookie(cookie)

    def added_to(self, message: Message) -> Message:
        address = Address(message.url)
        self._cookies.add_cookie_header(address)
        if cookies := address.get_header("Cookie"):
            return message._replace(headers=merged({"Cookie": cookies}, message.headers))
        return message

    def take_from(self, message: Message, response: Response) -> None:
        fields = Fields()
        for line in response.headers.get_all("set-cookie"):
            fields["Set-Cookie"] = line
        answer: Any = SimpleNamespace(info=lambda: fields)
        self._cookies.extract_cookies(answer, Address(message.url))
