"""How to get in: an account, a login, and what every later request must carry."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from .drafts import Draft, selector, snake_case
from .openapi import FORM, Api, Operation, Table, text
from .samples import Lacks, Sampler, target_of

_LOGIN = re.compile(r"log_?in|sign_?in|token|session|auth(enticate|entication)?(_|$)|jwt")
_SIGN_UP = re.compile(r"regist|sign_?up")
_ACCOUNTS = re.compile(r"/(user|account)s?(/(create|open))?$")
_NEITHER = {
    "reset",
    "recover",
    "recovery",
    "change",
    "forgot",
    "refresh",
    "verify",
    "confirm",
    "admin",
}
_IDENTITIES = ("username", "user_name", "email", "login", "identifier", "identity", "user", "name")
_TOKENS = ("access_token", "access", "token", "auth_token", "jwt", "id_token", "key", "api_key")
_ANY_TOKEN = r'"(?:access_?[tT]oken|token|jwt)"\s*:\s*"([^"]+)"'
# The first account of an app, as its `.env` names it.
_ADMIN_PASSWORD = re.compile(r"(\w*(?:SUPERUSER|(?<!PG)ADMIN))_PASS(WORD)?")
_NOT_THE_APP = re.compile(
    r"(^|_)(DB|PG\w*|POSTGRES\w*|MYSQL|MONGO\w*|REDIS|GF|GRAFANA|KEYCLOAK|KC)_"
)


@dataclass
class Access:
    """What the draft can prove about who it is.

    Attributes:
        schemes: The document's security schemes that it satisfies.
        ordinary: Its account comes from a sign-up, so it has no special rights.
        unset: The variables that the user must still set.
        used: The operations that it is made of.
    """

    drafts: list[Draft] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    cookies: bool = False
    schemes: set[str] = field(default_factory=set)
    ordinary: bool = False
    unset: tuple[str, ...] = ()
    used: list[Operation] = field(default_factory=list)

    def admits(self, operation: Operation) -> bool:
        return not operation.security or any(each <= self.schemes for each in operation.security)

    def target(self, operation: Operation, known: dict[str, str]) -> tuple[str, Table, list[str]]:
        """As `target_of`, for a request that is sent with this access."""
        path, headers, lacks = target_of(operation, known, set(map(str.lower, self.headers)))
        return path, headers, lacks + ([] if self.admits(operation) else [_credentials(operation)])


def find_access(api: Api, variables: Collection[str]) -> Access:
    """Draft a login if the API has one. `variables` are the names that `.env` sets."""
    posts = [each for each in api.operations if each.method == "POST" and not each.deprecated]
    forms = [each for each in posts if _password_of(each) and not each.words & _NEITHER]
    sign_ups = [each for each in forms if _is_sign_up(each)]
    sign_ups.sort(key=lambda each: (bool(each.security), not _SIGN_UP.search(each.route.lower())))
    logins = [each for each in forms if each not in sign_ups and _LOGIN.search(_label(each))]
    logins.sort(key=lambda each: (_token_in(each) is None, len(each.route)))
    guarded = any(each.security for each in api.operations)
    for login in (*logins, *_password_grants(api)):
        try:
            access = _through(login, sign_ups, variables)
        except Lacks:
            continue
        if guarded or not access.unset:
            return access
    access = Access()
    for name in ("API_TOKEN", "API_KEY", "ADMIN_TOKEN", "AUTH_TOKEN"):
        if guarded and name in variables:
            _carry(api, access, f"${{{name}}}")
            break
    return access


def _label(operation: Operation) -> str:
    return f"{snake_case(operation.route)}_{operation.name}"


def _is_sign_up(operation: Operation) -> bool:
    return bool(_SIGN_UP.search(_label(operation)) or _ACCOUNTS.search(operation.shape.lower()))


def _inputs(operation: Operation) -> dict[str, str]:
    """Return the names of a body's text fields, by their spelling in snake case."""
    waiting = [operation.body.schema] if operation.body else []
    found: dict[str, str] = {}
    for schema in waiting:
        for name, each in schema["properties"].items():
            inner = operation.api.schema(each)
            if not inner["properties"]:
                found.setdefault(snake_case(name), name)
            elif len(waiting) < 4:
                waiting.append(inner)
    return found


def _password_of(operation: Operation) -> list[str]:
    """Return the fields that take the password: a sign-up may ask for it twice."""
    return [name for plain, name in _inputs(operation).items() if re.search("passw|^pass$", plain)]


def _token_in(login: Operation) -> str | None:
    fields = {
        snake_case(steps[-1]): steps
        for steps, each in reversed(login.answer.items())
        if not each["properties"]
    }
    return next((selector(fields[name]) for name in _TOKENS if name in fields), None)


def _password_grants(api: Api) -> Iterator[Operation]:
    """Yield OAuth 2's own login, for a document that names its URL and does not describe it."""
    for scheme in api.schemes.values():
        flow = api.table(api.table(scheme.get("flows")).get("password"))
        url = text((scheme if scheme.get("flow") == "password" else flow).get("tokenUrl"))
        if url and "//" not in url:
            fields: Table = {"grant_type": {}, "username": {}, "password": {}}
            data = {"requestBody": {"content": {FORM: {"schema": {"properties": fields}}}}}
            root = {"servers": [{"url": "/"}]} if url.startswith("/") else {}
            yield Operation(api, "/" + url.lstrip("/"), "POST", root, data)


def _through(login: Operation, sign_ups: list[Operation], variables: Collection[str]) -> Access:
    api, inputs, access = login.api, _inputs(login), Access(used=[login])
    identity = next((name for name in _IDENTITIES if name in inputs), None)
    identity = identity or next((name for name in inputs if re.search("user|email", name)), None)
    if not identity:
        raise Lacks("a user")
    note = ""
    if not (account := _first_account(variables, identity) or _sign_up(sign_ups, identity, access)):
        access.unset = ("APP_USER", "APP_PASSWORD")
        account = "${APP_USER}", "${APP_PASSWORD}"
        note = "Set APP_USER and APP_PASSWORD to an account that a fresh stack has."
    fixed = {inputs[identity]: account[0], **dict.fromkeys(_password_of(login), account[1])}
    path, headers, lacks = target_of(login, {}, set())
    if lacks:
        raise Lacks(lacks[0])
    body = Sampler(api, fixed=fixed | {"grant_type": "password"}).settings(login)
    settings = {
        "setup": True,
        "method": "POST",
        **body,
        "headers": headers | body.get("headers", {}),
    }
    if login.statuses and login.statuses[0] >= 300:
        settings["expect_status"] = login.statuses
    source = _token_in(login)
    by_cookie = {name for name, each in api.schemes.items() if each.get("in") == "cookie"}
    by_header = any(map(_header_of, api.schemes.values()))
    if source or (by_header and not by_cookie and not login.answer):
        settings["capture"] = {"token": source or {"regex": _ANY_TOKEN}}
        _carry(api, access, "{token}")
    if not access.headers:
        settings.pop("capture", None)
        access.cookies, access.schemes = True, by_cookie
    access.drafts.append(Draft("log_in", path, settings, note))
    return access


def _first_account(variables: Collection[str], identity: str) -> tuple[str, str] | None:
    """Return the user and password of the account that `.env` has the app make."""
    ends = ["_USERNAME", "_USER", "_NAME", "", "_EMAIL"]
    for name in sorted(variables):
        if (match := _ADMIN_PASSWORD.fullmatch(name)) and not _NOT_THE_APP.search(name):
            for end in reversed(ends) if identity == "email" else ends:
                if match[1] + end in variables:
                    return f"${{{match[1]}{end}}}", f"${{{name}}}"
    return None


def _sign_up(sign_ups: list[Operation], identity: str, access: Access) -> tuple[str, str] | None:
    """Add a sign-up to the drafts, and return the user and password that it makes."""
    for operation in sign_ups:
        inputs = _inputs(operation)
        # OAuth 2 calls the field "username" even where an app goes by email.
        same = next((inputs[name] for name in (identity, *_IDENTITIES) if name in inputs), None)
        path, headers, lacks = target_of(operation, {}, set())
        if not same or lacks or _must_be_in(operation):
            continue
        try:
            sampler = Sampler(operation.api, always={same, *_password_of(operation)})
            body = sampler.settings(operation)
        except Lacks:
            continue
        user, password = sampler.texts.get(same, ""), sampler.texts.get(_password_of(operation)[0])
        if "{unique}" in user and password:
            settings = {"setup": True, "method": "POST", **body, "capture": {"account": "unique"}}
            settings["headers"] = headers | body.get("headers", {})
            access.drafts.append(Draft("sign_up", path, settings, "A new account for each stack."))
            access.ordinary = True
            access.used.append(operation)
            return user.replace("{unique}", "{account}"), password.replace("{unique}", "{account}")
    return None


def _must_be_in(operation: Operation) -> bool:
    """A document's default security is often left on its sign-up by mistake."""
    return bool(operation.security) and (
        "security" in operation.data or not _SIGN_UP.search(_label(operation))
    )


def _header_of(scheme: Table) -> tuple[str, str] | None:
    """Return the header that carries a token under a scheme, and what goes before the token."""
    kind, name = text(scheme.get("type")), text(scheme.get("name"))
    if kind in ("oauth2", "openIdConnect") or text(scheme.get("scheme")).lower() == "bearer":
        return "Authorization", "Bearer "
    if kind != "apiKey" or scheme.get("in") != "header" or not re.fullmatch(r"(?a)[\w-]+", name):
        return None
    if name.lower() != "authorization":
        return name, ""
    said = re.search(r"""["'`](Bearer|Token|JWT)\b""", text(scheme.get("description")))
    return name, f"{said[1] if said else 'Bearer'} "


def _credentials(operation: Operation) -> str:
    """Say how to give an operation the credentials that it asks for."""
    schemes = [operation.api.schemes.get(name, {}) for name in sorted(operation.security[0])]
    if any("basic" in text(each.get("scheme") or each.get("type")).lower() for each in schemes):
        return 'credentials, as in base_url = "http://${APP_USER}:${APP_PASSWORD}@..."'
    header, prefix = next(filter(None, map(_header_of, schemes)), ("Authorization", "Bearer "))
    return f'credentials, as in headers = {{ {header} = "{prefix}${{API_TOKEN}}" }}'


def _carry(api: Api, access: Access, token: str) -> None:
    """Send a token in the header that the document's schemes ask for."""
    ways = {name: way for name, each in api.schemes.items() if (way := _header_of(each))}
    # A login's token is likelier to be a bearer token than an API key.
    liked = sorted(ways.values(), key=lambda way: (way[0] == "Authorization") != (token[0] == "{"))
    header, prefix = liked[0] if liked else ("Authorization", "Bearer ")
    access.headers = {header: prefix + token}
    access.schemes = {name for name, way in ways.items() if way == (header, prefix)}
