import json
import random
from pathlib import Path

import pytest

from ordeal import ConfigError, Request
from ordeal.compose.scaffold.documents import load_document
from ordeal.compose.scaffold.openapi import read_operations

SAMPLE = Path(__file__).with_name("openapi.yaml")


def read(tmp_path, content):
    path = tmp_path / "api"
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return read_operations(path)


def test_only_reads_are_drafted_and_each_says_what_it_lacks():
    found = [(op.name, op.path, op.statuses, op.lacks[:17]) for op in read_operations(SAMPLE)]
    assert found == [
        ("get_health", "/v1/health", (200,), ""),
        ("list_orders", "/v1/orders?since=2024-01-31&country=no", (200, 204), ""),
        ("read_order", "/v1/orders/{order_id}", (200,), "needs a capture o"),
        ("get_menú_del_día", "/v1/men%C3%BA%20del%20d%C3%ADa", (200,), ""),
        ("get_me", "/v1/me", (200,), "needs credentials"),
    ]


def test_json_and_windows_files_read_the_same(tmp_path):
    windows = "\ufeff" + SAMPLE.read_text(encoding="utf-8").replace("\n", "\r\n")
    assert (
        read(tmp_path, windows) == read(tmp_path, load_document(SAMPLE)) == read_operations(SAMPLE)
    )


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
        ('{"a":' * 100_000, "nested more than"),
        (
            "a: &a {" + ",".join(map(str, range(2000))) + "}\nb:\n" + "- <<: *a\n" * 600,
            "merges more",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_bad_documents_are_refused(tmp_path, content, message):
    with pytest.raises(ConfigError, match=message):
        read(tmp_path, content)


def test_a_url_is_not_fetched():
    with pytest.raises(ConfigError, match="must be a file"):
        read_operations("http://127.0.0.1/openapi.json")


def test_a_damaged_document_gives_valid_requests_or_a_clear_refusal(tmp_path):
    chance = random.Random(7)
    junk = [None, True, "", "}{", [], [[]], {}, {"$ref": "#/paths"}, {"$ref": "#/x/0"}, "\ud800"]

    def damage(value):
        if chance.random() < 0.06:
            return chance.choice(junk)
        if isinstance(value, dict):
            return {key: damage(item) for key, item in value.items()}
        return [damage(item) for item in value] if isinstance(value, list) else value

    sample, checked = load_document(SAMPLE), 0
    for _ in range(300):
        try:
            operations = read(tmp_path, json.dumps(damage(sample)))
        except ConfigError:
            continue
        for each in operations:
            request = Request(name=each.name, path=each.path, expect_status=each.statuses or None)
            assert each.lacks or not request.needs
            checked += 1
    assert checked > 500
