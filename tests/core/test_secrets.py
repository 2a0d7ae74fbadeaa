import pytest

from ordeal.core.secrets import Scrubber, is_public, named_secrets, secrets_in


@pytest.mark.parametrize(
    "value",
    [
        *("debug", "8000", "production", "localhost", "127.0.0.1", "redis:6379", "Europe/Berlin"),
        *("http://localhost:8000/api/v1", "redis://cache:6379/0", "/var/lib/postgresql/data"),
        *("postgresql://app@127.0.0.1/shop", "sqlite:///data/app.db", "16.4-alpine", "en_US.UTF-8"),
    ],
)
def test_a_plain_setting_is_public(value):
    assert is_public(value)


@pytest.mark.parametrize(
    "value",
    [
        *("sk_test_4eC39HqLyjW", "correcthorsebattery", "12345678", "base64:2fl+Ktvkfl+Fuz4Qp/A="),
        *("https://hooks.example.com/services/abc", "http://api/hook/9f8e7d6c5b4a", "/x9Kq2Lm/Zp"),
        *("postgresql://app:hunter2@db/shop", "http://api/?key=abc", "ada@example.com"),
    ],
)
def test_what_could_be_a_key_is_not(value):
    assert not is_public(value)


def test_by_origin_the_name_does_not_matter():
    key = "0123456789abcdef0123"
    variables = {
        "APP": "Zm9vYmFyYmF6",
        "DSN": f"https://{key}@errors.example.com/1",
        "DB_PASSWORD": "pw",
        "DATABASE_URL": "postgresql://app@127.0.0.1/shop",
        "MODE": "production",
    }
    assert set(named_secrets(variables)) == {("DSN", key), ("DB_PASSWORD", "pw")}
    assert set(secrets_in(variables, by_origin=True)) == {
        *(variables["APP"], variables["DSN"], key, "pw")
    }


def test_a_secret_can_leave_its_own_placeholder():
    scrubber = Scrubber()
    scrubber.add("hunter2", "${SHORT}")
    scrubber.add("hunter2 more", "${LONG}")
    assert scrubber.copy().scrub("hunter2%20more, hunter2.") == "${LONG}, ${SHORT}."
