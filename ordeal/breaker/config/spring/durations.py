"""Spring's ways of writing a duration."""

import re
from fractions import Fraction

from ....core.errors import ConfigError

_UNITS = {
    "ns": Fraction(1, 10**9),
    "us": Fraction(1, 10**6),
    "ms": Fraction(1, 1000),
    "": Fraction(1, 1000),
    "s": Fraction(1),
    "m": Fraction(60),
    "h": Fraction(3600),
    "d": Fraction(86_400),
}
_SIMPLE = re.compile(r"\+?(\d{1,19})(ns|us|ms|s|m|h|d|)", re.ASCII)
_ISO = re.compile(
    r"\+?p(?!$)(?:(?P<d>\d{1,19})d)?"
    r"(?:t(?!$)(?:(?P<h>\d{1,19})h)?(?:(?P<m>\d{1,19})m)?(?:(?P<s>\d{1,19}(?:[.,]\d{0,9})?)s)?)?",
    re.ASCII,
)


def parse_duration(text: str) -> float:
    """Return seconds, cut down to a whole millisecond. A bare number is milliseconds."""
    spelt = text.strip().lower()
    if simple := _SIMPLE.fullmatch(spelt):
        parts = {simple[2]: simple[1]}
    elif iso := _ISO.fullmatch(spelt):
        parts = {unit: number.replace(",", ".") for unit, number in iso.groupdict("0").items()}
    else:
        raise ConfigError(
            "not a duration that Spring takes. Write a whole number and a unit with no space, "
            "such as 1500ms or 5s, or ISO 8601, such as PT1.5S."
        )
    return int(sum(Fraction(number) * _UNITS[unit] for unit, number in parts.items()) * 1000) / 1000
