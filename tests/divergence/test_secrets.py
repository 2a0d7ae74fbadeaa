"""No secret of the environment reaches a card, a report, a guard or a generated test."""

import json
import os
import random
import string

import pytest

from ordeal import ConfigError, diff
from ordeal.divergence import check_guard, guards
from ordeal.divergence.evidence.secrets import Secrets, secrets_of

TOKEN = "tok_9fK2mQ7xLw4ZpR8vNc3B"


def headers_old():
    return {"Authorization": "Bearer " + os.environ["API_TOKEN"]}


def headers_new():
    return {"Authorization": "Token " + os.environ["API_TOKEN"]}


def admits_old(key: str):
    return key == os.environ["API_TOKEN"]


def admits_new(key: str):
    return False


def loud():
    return os.environ["API_TOKEN"].upper()


def quiet():
    return os.environ["API_TOKEN"].lower()


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("API_TOKEN", TOKEN)


@pytest.mark.slow
def test_a_result_that_holds_a_secret_is_written_nowhere(repo, cli, tmp_path):
    source = "import os\ndef f(): return '{} ' + os.environ['API_TOKEN']"
    repo.change(source.format("Bearer"), source.format("Token"))
    files = [f"--{kind}={tmp_path}/report.{kind}" for kind in ("html", "markdown", "junit")]
    options = ("--save-artifacts", "--github", "--write-regression", "tests/test_f.py", *files)
    done = cli("diff", "--base-ref", "HEAD~1", *options, cwd=repo.root)
    written = [
        *tmp_path.glob("report.*"),
        *repo.root.glob(".ordeal/diff/*"),
        *repo.root.glob("tests/*"),
    ]
    texts = [done.stdout, done.stderr, *(path.read_text() for path in written)]
    assert (done.returncode, len(written)) == (1, 6)
    assert all("API_TOKEN" in text and TOKEN[4:14] not in text for text in texts)


def test_a_guard_refers_to_the_variable(monkeypatch, pytestconfig):
    root = pytestconfig.rootpath
    result = diff(admits_old, admits_new, examples=[{"key": TOKEN}])
    assert result.witness.call == "admits_old(key=os.environ['API_TOKEN'])"
    assert result.witness.args["key"] == TOKEN and TOKEN not in json.dumps(result.to_dict())
    (guard,) = guards(diff(headers_old, headers_new), expected="new", root=root)
    assert TOKEN.encode() not in guard.data
    monkeypatch.setenv("API_TOKEN", "another-token-0123456789")
    assert check_guard(guard.data, root).status == "held"
    monkeypatch.delenv("API_TOKEN")
    check = check_guard(guard.data, root)
    assert check.status == "could_not_run" and "Set API_TOKEN" in check.message


def test_a_difference_that_only_the_secret_shows_makes_no_guard(pytestconfig):
    result = diff(loud, quiet)
    assert result.witness.old == "returned '<from API_TOKEN>'"
    with pytest.raises(ConfigError, match="only in what they make of a secret"):
        guards(result, expected="old", root=pytestconfig.rootpath)


def test_a_key_is_known_by_its_looks_and_a_setting_is_left_alone(monkeypatch):
    monkeypatch.setenv("STRIPE", "rk_live_51Hx7Yq2Lm9Pz")
    monkeypatch.setenv("DATABASE_URL", "postgresql://app:s3cr3tpw@db/shop")
    monkeypatch.setenv("BRANCH", "free-shipping-rule")
    told = Secrets(secrets_of()).text("rk_live_51Hx7Yq2Lm9Pz s3cr3tpw free-shipping-rule db/shop")
    assert told == "${STRIPE} ${DATABASE_URL:password} free-shipping-rule db/shop"


def test_no_long_piece_survives_and_a_whole_secret_comes_back():
    dice, secrets = random.Random(0), Secrets({"API_TOKEN": TOKEN})
    for _ in range(200):
        noise = "".join(dice.choices(string.printable, k=dice.randrange(9)))
        start = dice.randrange(len(TOKEN) - 8)
        piece = TOKEN[start : dice.randint(start + 8, len(TOKEN))]
        assert piece[:8] not in secrets.text(noise + piece + noise)
        term = ("list", "", (noise + TOKEN, TOKEN.encode(), 1))
        assert secrets.reveal(secrets.hide(term)) == term != secrets.hide(term)
