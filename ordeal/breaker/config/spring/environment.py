"""The environment variables that Spring binds. They override every file."""

import os
import re
from dataclasses import replace

from .keys import MODULES, SECTIONS
from .properties import Document, Key, Property, from_yaml, relaxed

_JSON = "SPRING_APPLICATION_JSON"
_SPRING = {
    "springconfigadditionallocation": ("spring", "config", "additionallocation"),
    "springconfiglocation": ("spring", "config", "location"),
}


def read_environment() -> list[Document]:
    """Return its documents, the one that overrides the other last."""
    variables = [
        Property(_key(name), text, name, None)
        for name, text in sorted(os.environ.items())
        if name.lower().startswith(("resilience4j", "spring", "feign")) and name != _JSON
    ]
    inline = from_yaml(os.environ[_JSON], _JSON) if os.environ.get(_JSON) else []
    return [variables, *([replace(each, line=None) for each in document] for document in inline)]


def _key(variable: str) -> Key:
    """An underscore may stand for a dot, a dash or nothing, so known names settle the parts."""
    flat = re.sub(r"[.\[\]]", "", relaxed(variable))
    for prefix, module in MODULES.items():
        if flat.startswith(f"resilience4j{prefix}") and flat.endswith("aspectorder"):
            return "resilience4j", prefix, "aspectorder"
        # The shortest name leaves the longest key: maxWaitDuration, not waitDuration.
        pattern = rf"resilience4j{prefix}({'|'.join(SECTIONS)})(.+?)({'|'.join(module.keys)})(\d*)"
        if match := re.fullmatch(pattern, flat):
            return "resilience4j", prefix, *filter(None, match.groups())
    return _SPRING.get(flat) or tuple(filter(None, re.split(r"[._]", variable.lower())))
