import json
import random
import tomllib
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ordeal import ComposeConfig, ConfigError
from ordeal.compose.scaffold.drafts import literal, toml
from ordeal.compose.scaffold.openapi import Api, read_api
from ordeal.compose.scaffold.samples import Lacks, Sampler
from ordeal.compose.scaffold.workload import draft_workload
from ordeal.compose.workload import templates

SAMPLE = Path(__file__).with_name("openapi.yaml")
TRACKER = Path(__file__).with_name("tracker") / "openapi.json"


def read(tmp_path, content):
    path = tmp_path / "api"
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return draft_workload(read_api(path)).drafts


def test_what_cannot_be_sent_says_what_it_lacks():
    drafts = draft_workload(read_api(SAMPLE)).drafts
    found = [(op.name, op.path, op.settings.get("expect_status"), op.lacks[:17]) for op in drafts]
    assert found == [
        ("create_order", "/v1/orders", None, ""),
        ("read_order", "/v1/orders/{order_id}", None, ""),
        ("get_health", "/v1/health", 200, ""),
        ("list_orders", "/v1/orders?since=2024-01-31&country=no", [200, 204], ""),
        ("get_menú_del_día", "/v1/men%C3%BA%20del%20d%C3%ADa", 200, ""),
        ("get_me", "/v1/me", 200, "needs credentials"),
    ]


def test_json_and_windows_files_read_the_same(tmp_path):
    windows = "\ufeff" + SAMPLE.read_text(encoding="utf-8").replace("\n", "\r\n")
    plain = draft_workload(read_api(SAMPLE)).drafts
    assert read(tmp_path, windows) == read(tmp_path, read_api(SAMPLE).data) == plain
    for wide in (windows, json.dumps(read_api(SAMPLE).data)):
        (tmp_path / "wide").write_text(wide.removeprefix("\ufeff"), encoding="utf-16")
        assert draft_workload(read_api(tmp_path / "wide")).drafts == plain


def test_swagger_2(tmp_path):
    limit = {"name": "limit", "in": "query", "required": True, "default": 5}
    paths = {"/pets": {"parameters": [limit], "get": {"security": []}}}
    document = {"swagger": "2.0", "basePath": "/v2", "security": [{"key": []}], "paths": paths}
    [operation] = read(tmp_path, document)
    assert (operation.path, operation.lacks) == ("/v2/pets?limit=5", "")


def test_text_in_the_document_cannot_become_a_placeholder_or_a_stored_secret(tmp_path):
    def query(name, example):
        return {
            "get": {
                "parameters": [{"name": name, "in": "query", "required": True, "example": example}]
            }
        }

    paths = {"/a${": query("q", "${HOME}{x}"), "/b": query("api_key", "hunter22")}
    plain, secret = read(tmp_path, {"openapi": "3.1.0", "paths": paths})
    assert plain.path == "/a%24%7B?q=%24%7BHOME%7D%7Bx%7D"
    assert (secret.path, secret.lacks) == ("/b", "needs the query parameter api_key")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not an OpenAPI document"),
        ("services: {}", "not an OpenAPI document"),
        ("openapi: 3\npaths:\n\t/a: {}", "line 3: not valid YAML.*tabs"),
        ('{"openapi": 3,\n}', "not valid JSON"),
        ("openapi: 3\npaths: [a]", "`paths` must be a mapping"),
        ("a: " + "[" * 100_000, "nest(ed|ing)"),
        ('{"a":' * 100_000, "nested"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_documents_are_refused(tmp_path, content, message):
    with pytest.raises(ConfigError, match=message):
        read(tmp_path, content)


def test_a_url_is_not_fetched():
    with pytest.raises(ConfigError, match="must be a file"):
        read_api("http://127.0.0.1/openapi.json")


def test_a_damaged_document_gives_valid_requests_or_a_clear_refusal(tmp_path):
    chance = random.Random(7)
    junk = [None, True, "", "}{", [], [[]], {}, {"$ref": "#/paths"}, {"$ref": "#/x/0"}, "\ud800"]

    def damage(value):
        if chance.random() < 0.06:
            return chance.choice(junk)
        if isinstance(value, dict):
            return {key: damage(item) for key, item in value.items()}
        return [damage(item) for item in value] if isinstance(value, list) else value

    checked = 0
    for sample in [read_api(SAMPLE).data, read_api(TRACKER).data] * 100:
        try:
            (tmp_path / "api").write_text(json.dumps(damage(sample)))
            workload = draft_workload(read_api(tmp_path / "api"))
        except ConfigError:
            continue
        checked += len(as_config(workload, tmp_path).requests)
    assert checked > 300


def as_config(workload, folder):
    lines = ["[compose]", 'base_url = "http://api"', f"headers = {toml(workload.access.headers)}"]
    lines += [line for draft in workload.drafts for line in draft.lines()]
    (folder / "ordeal.toml").write_bytes("\n".join(lines).encode(errors="replace"))
    return ComposeConfig.load(folder / "ordeal.toml")


def test_a_sign_up_a_login_and_nested_pairs(tmp_path):
    config = as_config(draft_workload(read_api(TRACKER)), tmp_path)
    assert [each.name for each in config.requests if each.setup] == ["sign_up", "log_in"]
    requests = config.operations
    assert requests["log_in"].form["username"] == "{account}@example.com"
    assert config.headers == {"Authorization": "Bearer {token}"}
    assert requests["create_ticket"].path == "/projects/{project_id}/tickets"
    assert requests["read_ticket"].expect_json == {"json.data.title": "{ticket_unique}"}
    assert requests["read_ticket"].recheck and "create_user" not in requests


@pytest.mark.parametrize(
    ("variables", "user"),
    [
        (["FIRST_SUPERUSER", "FIRST_SUPERUSER_PASSWORD"], "${FIRST_SUPERUSER}"),
        (["PGADMIN_EMAIL", "PGADMIN_PASSWORD", "DB_ADMIN", "DB_ADMIN_PASSWORD"], "${APP_USER}"),
    ],
)
def test_with_no_sign_up_the_account_comes_from_variables(variables, user):
    data = read_api(TRACKER).data
    del data["paths"]["/signup"]
    workload = draft_workload(Api(data), variables)
    assert workload.drafts[0].settings["form"]["username"] == user
    assert bool(workload.access.unset) == (user == "${APP_USER}") and "user" in workload.kept


def takes(schema, kind="application/json", **more):
    return {"requestBody": {"content": {kind: {"schema": schema}}}, **more}


def of(**fields):
    return {"properties": fields, "required": list(fields)}


TEXT = {"type": "string"}


@pytest.mark.parametrize(
    ("scheme", "variables", "advice"),
    [
        ({"type": "http", "scheme": "basic"}, [], "${APP_USER}:${APP_PASSWORD}@"),
        ({"type": "apiKey", "in": "header", "name": "X-Key"}, [], 'X-Key = "${API_TOKEN}"'),
        ({"type": "apiKey", "in": "header", "name": "X-Key"}, ["API_KEY"], None),
    ],
)
def test_with_no_login_a_key_comes_from_variables_or_is_asked_for(scheme, variables, advice):
    paths = {"/me": {"get": {"security": [{"only": []}]}}}
    workload = draft_workload(
        Api({"paths": paths, "securityDefinitions": {"only": scheme}}), variables
    )
    if advice:
        assert advice in workload.drafts[0].lacks
    else:
        assert (workload.access.headers, workload.drafts[0].lacks) == ({"X-Key": "${API_KEY}"}, "")


def test_a_login_that_sets_a_cookie():
    scheme = {"session": {"type": "apiKey", "in": "cookie", "name": "sid"}}
    paths = {
        "/login": {"post": takes(of(email=TEXT, password=TEXT), security=[])},
        "/me": {"get": {}},
    }
    document = {"paths": paths, "security": [{"session": []}], "securityDefinitions": scheme}
    workload = draft_workload(Api(document))
    assert workload.access.cookies and not workload.access.headers
    assert [(each.name, each.lacks) for each in workload.drafts] == [("log_in", ""), ("get_me", "")]


@pytest.mark.parametrize(
    ("paths", "capture", "read_path", "promises"),
    [
        (
            {
                "/kv/{key}": {
                    "put": takes(TEXT, "text/plain"),
                    "get": {"responses": {"200": {"content": {"text/plain": {}}}}},
                }
            },
            {"kv_unique": "unique"},
            "/kv/{kv_unique}",
            {"text": "{kv_unique}"},
        ),
        (
            {
                "/boxes": {"post": takes({}, responses={"201": {"headers": {"Location": {}}}})},
                "/boxes/{id}": {"get": {"summary": "One box"}},
            },
            {"box_url": "headers.location"},
            "{box_url}",
            {},
        ),
        (
            {
                "/pages/": {"post": takes(of(slug=TEXT))},
                "/pages/{page_slug}/": {"get": {"responses": {"200": {"schema": of(slug=TEXT)}}}},
            },
            {"page_unique": "unique"},
            "/pages/{page_unique}/",
            {"json.slug": "{page_unique}"},
        ),
    ],
)
def test_ways_of_naming_a_new_thing(paths, capture, read_path, promises):
    create, read = draft_workload(Api({"paths": paths})).drafts
    assert (create.settings["capture"], read.path) == (capture, read_path)
    assert read.settings["expect_json"] == promises


def test_a_code_that_cannot_vary_is_sent_once():
    paths = {
        "/books": {"post": takes(of(isbn={"type": "string", "maxLength": 13}))},
        "/books/{id}": {"get": {"summary": "One book"}},
    }
    assert draft_workload(Api({"paths": paths})).drafts[0].settings["setup"]


def sample(schema):
    api = Api({"paths": {"/a": {"post": takes(of(field=schema))}}})
    body = Sampler(api).settings(api.operations[0])["json"]
    return templates.fill(body, lambda _: "u0a1b2c3d4e5f6q")["field"]


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "string", "minLength": 40},
        {"type": "string", "maxLength": 2, "minLength": 2},
        {"type": "string", "pattern": r"^[A-Z]{2,4}-\d{3}(-[a-z]+)?$"},
        {"type": "string", "pattern": r"^#(?:[0-9a-f]{6}|red)$"},
        {"type": "string", "pattern": r"^\+?[1-9]\d{7,14}$"},
        {"type": "string", "enum": ["${HOME}{x}"]},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 0.1},
        {"type": "integer", "minimum": 7, "multipleOf": 5},
        {"type": "integer", "maximum": -3, "example": 9},
        {"anyOf": [{"type": "null"}, {"type": "array", "minItems": 2, "items": of(n=TEXT)}]},
        {"allOf": [of(a={"type": "boolean"}), of(b={"type": ["null", "integer"], "const": 3})]},
    ],
    ids=str,
)
def test_samples_are_valid(schema):
    jsonschema.validate(sample(schema), schema)


@pytest.mark.parametrize(
    "schema",
    [
        {"$ref": "other.yaml#/Pet"},
        {"$ref": "#/paths/~1a/post/requestBody/content/application~1json/schema"},
        {"type": "string", "format": "uuid"},
        {"type": "string", "pattern": "^(?=x)y$"},
    ],
    ids=str,
)
def test_no_value_is_better_than_a_wrong_one(schema):
    with pytest.raises(Lacks):
        sample(schema)


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(st.text("${}a'\"\\\n\x7fé"))
def test_a_document_s_text_stays_text(text):
    loaded = tomllib.loads(f"value = {toml({text: literal(text)})}")["value"]
    assert templates.fill_text(loaded[text], None) == text
