from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Literal

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ordeal import ConfigError
from ordeal.core.errors import did_you_mean
from ordeal.core.validate import Count, Seconds, check_depth, convert, validate_fields


class Step(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    status: int | list[int] = 200


class Plan(msgspec.Struct, forbid_unknown_fields=True, rename={"wait_for": "wait"}):
    faults: tuple[Literal["kill", "pause"], ...] = ()
    wait_for: Annotated[float, msgspec.Meta(gt=0)] | None = None
    steps: tuple[Step, ...] = ()
    named: dict[str, Step] = {}
    env: dict[str, str] = {}
    ports: dict[str, int] = {}
    pairs: dict[str, list[str]] = {}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            {"faults": ["kill", "paus"]},
            "faults[1] is 'paus', which is not allowed. Did you mean 'pause'?",
        ),
        ({"faults": "kill"}, "faults is 'kill': expected list."),
        ({"step": []}, "step is not a known key. Did you mean 'steps'?"),
        ({"wait": "5"}, "wait is '5': expected number."),
        ({"wait": 0}, "wait is 0: expected number > 0.0."),
        ({"steps": [{}]}, "steps[0].name is required."),
        ({"steps": [{"name": "a", "status": True}]}, "steps[0].status is True: expected integer"),
        ({"named": {"a": {"name": "a"}, "b": {"nme": 1}}}, "named.b.nme is not a known key. Did"),
        ({"env": {"A": "1", "B": 2}}, "env.B is 2: expected text."),
        ({"ports": {"a": 1, "b": "2"}}, "ports.b is '2': expected integer."),
        ({"pairs": {"a": ["x"], "b": [1]}}, "pairs.b[0] is 1: expected text."),
    ],
)
def test_an_error_names_the_file_the_key_and_the_value(data, message):
    with pytest.raises(ConfigError) as caught:
        convert(data, Plan, source="o.toml", key="plan")
    assert str(caught.value).startswith(f"o.toml: plan.{message}")


KEYS = st.sampled_from([*Plan.__struct_encode_fields__, "name", "status", "` - at `$.steps[9]", ""])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | KEYS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=5,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_data_converts_or_is_a_config_error(data):
    with suppress(ConfigError):
        assert isinstance(convert(data, Plan), Plan)


def test_depth_is_limited_and_shared_parts_do_not_multiply_the_work():
    value = 0
    for _ in range(64):
        value = [value] * 100
    check_depth(value, "here")
    with pytest.raises(ConfigError, match="here: nested more than 64"):
        check_depth({"one more": value}, "here")


def test_the_nearest_name_is_offered_or_else_the_choices():
    assert did_you_mean("KILL", ["kill", "stop"]) == "Did you mean 'kill'?"
    assert did_you_mean("get", ["GET", "PUT"]) == "Did you mean 'GET'?"
    assert did_you_mean("zzz", ["kill", "stop"]) == "Choose from: kill, stop."


@dataclass(frozen=True)
class Options:
    wait: Seconds = 1
    tries: Count = 1
    names: tuple[str, ...] = ()
    key: Callable[[object], object] | None = None

    def __post_init__(self):
        validate_fields(self, "options")


def test_settings_built_in_python_get_the_same_checks():
    assert Options(Fraction(1, 2), 2, ["a"], len) == Options(0.5, 2, ("a",), len)
    wrong = {"wait": float("nan"), "tries": True, "names": "api", "key": 10**5000}
    for name, value in wrong.items():
        with pytest.raises(ConfigError, match=f"^options.{name} is .*: expected"):
            Options(**{name: value})
