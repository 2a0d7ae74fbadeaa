"""The public API as text. After a deliberate change, run: python -m tests.product.surface"""

import dataclasses
import enum
import inspect
import re
from functools import cached_property
from importlib import import_module
from pathlib import Path

SNAPSHOT = Path(__file__).with_name("surface.txt")
MODULES = ("", ".breaker", ".compose", ".demo", ".divergence", ".guard")


def exports():
    """Yield the module, the name and the value of everything in a public `__all__`."""
    for module in (import_module(f"ordeal{name}") for name in MODULES):
        for name in sorted(module.__all__):
            yield module.__name__, name, getattr(module, name)


def is_ours(value):
    return getattr(value, "__module__", "").startswith("ordeal.")


def members(kind):
    """Return the public methods and properties that our own classes give to `kind`."""
    found = {}
    for base in filter(is_ours, reversed(kind.__mro__)):
        for name, value in vars(base).items():
            if isinstance(value, property | cached_property):
                found[name] = "property", getattr(value, "fget", None) or value.func
            elif isinstance(value, classmethod | staticmethod):
                found[name] = type(value).__name__, value.__func__
            elif inspect.isfunction(value):
                found[name] = "def", value
    return {name: found[name] for name in sorted(found) if not name.startswith("_")}


def fields(kind):
    is_dataclass = dataclasses.is_dataclass(kind)
    names = kind.__dataclass_fields__ if is_dataclass else getattr(kind, "__struct_fields__", ())
    return [name for name in names if not name.startswith("_")]


def plain(text):
    """Drop what varies with the Python version, the process or a private module's name."""
    text = re.sub(r"\*<class '(.*?)'>", r"Unpack[\1]", str(text))  # Python 3.11's spelling.
    return re.sub(r"(?<![\w.'\"/])(?:[a-z_]\w*\.)+(?=[A-Za-z_])| at 0x\w+", "", text)


def signature(indent, opening, value):
    """Yield one parameter a line, so that a change shows as a small diff."""
    whole = inspect.signature(value)
    shown = [p for p in whole.parameters.values() if not re.match("self$|cls$|_", p.name)]
    returned = "" if inspect.isclass(value) else str(whole.replace(parameters=[]))[2:]
    yield f"{indent}{opening}{plain(returned)}"
    for parameter in shown:
        marks = {parameter.KEYWORD_ONLY: "(keyword) ", parameter.POSITIONAL_ONLY: "(positional) "}
        yield f"{indent}    {marks.get(parameter.kind, '')}{plain(parameter)}"


def describe():
    seen = {}
    for module, name, value in exports():
        full = f"{module}.{name}"
        if (first := seen.setdefault(id(value), full)) != full:
            yield f"{full} = {first}"
        elif inspect.isfunction(value):
            yield from signature("", f"def {full}", value)
        elif not inspect.isclass(value):
            yield f"{full} = {plain(value)}"
        elif issubclass(value, enum.Enum):
            yield f"enum {full} = {[member.value for member in value]}"
        else:
            bases = ", ".join(b.__name__ for b in value.__bases__ if b.__name__[0] != "_")
            if fields(value) or is_ours(value.__init__):
                yield from signature("", f"class {full}({bases})", value)
            else:
                yield f"class {full}({bases})"
            for member, (sort, function) in members(value).items():
                yield from signature("    ", f"{sort} {member}", function)


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(describe()) + "\n", "utf-8")
