"""Numbers in sentences."""

import re


def count(number: int, noun: str, plural: str = "") -> str:
    """Write "1 guard", "2 classes" or "1,200 retries". Give `plural` where it is irregular."""
    if number != 1:
        noun = (
            plural or re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(s|x|ch|sh)$", r"\1e", noun)) + "s"
        )
    return f"{number:,} {noun}"
