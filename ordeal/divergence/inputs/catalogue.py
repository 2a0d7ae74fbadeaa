"""The shapes of built-in and standard types."""

import datetime as dt
import re
import typing
from collections import abc
from decimal import Decimal
from fractions import Fraction

from ..values.terms import (
    COMPLEX,
    DATE,
    DATETIME,
    FRACTION,
    call,
    keyword,
)
from . import times
from .containers import Converted, Many, Record, dictionary
from .numbers import Fixed, Integer, Real
from .shape import Choice, Either, Shape
from .text import Bytes, Text

NONE = Choice([None])
BOOLEAN = Choice([False, True])
SCALAR = Either([Integer(), Text(), Real(), BOOLEAN, NONE])
KEY = Either([Text(), Integer()])
ANYTHING: Shape = Either([SCALAR, Many("list", SCALAR), dictionary(Text(), SCALAR)])

PLAIN: dict[object, Shape] = {
    None: NONE,
    type(None): NONE,
    bool: BOOLEAN,
    int: Integer(),
    float: Real(),
    str: Text(),
    typing.LiteralString: Text(),
    bytes: Bytes(),
    bytearray: Converted("builtins:bytearray", Bytes()),
    complex: Record("call", COMPLEX, (Real(), Real())),
    range: Record(
        "call", "builtins:range", (Integer(-99, 999), Integer(-99, 999), Choice([1, 2, -1, 3]))
    ),
    Decimal: Fixed(),
    Fraction: Record("call", FRACTION, (Integer(), Integer(1))),
    dt.date: times.Moment(DATE),
    dt.datetime: Either([*[times.Moment(DATETIME)] * 4, times.Moment(DATETIME, aware=True)]),
    dt.time: times.Clock(),
    dt.timedelta: times.Span(),
    dt.tzinfo: Choice(zone[2][0] for zone in times.ZONES.options),
    dt.timezone: Choice(zone[2][0] for zone in times.ZONES.options),
    abc.Hashable: SCALAR,
    abc.Sized: Many("list", Integer()),
    typing.SupportsInt: Either([Integer(), Real()]),
    typing.SupportsFloat: Either([Integer(), Real()]),
    typing.SupportsIndex: Integer(),
    re.Pattern: Choice(call("re:compile", p, 32) for p in ("a", r"\d+", r"\s+", r"(\w)(\w)", "")),
}
BY_NAME: dict[str, Shape] = {
    "pathlib.Path": Converted("pathlib:PosixPath", Text()),
    "pathlib.PosixPath": Converted("pathlib:PosixPath", Text()),
    "pathlib.PurePath": Converted("pathlib:PurePosixPath", Text()),
    "pathlib.PurePosixPath": Converted("pathlib:PurePosixPath", Text()),
    "os.PathLike": Converted("pathlib:PosixPath", Text()),
    "uuid.UUID": Record("call", "uuid:UUID", [Record("kw", "int", [Integer(0, 2**128 - 1)])]),
    "numbers.Number": Either([Integer(), Real()]),
    "numbers.Real": Either([Integer(), Real()]),
    "numbers.Integral": Integer(),
    "typing.TextIO": Converted("io:StringIO", Text()),
    "typing.IO": Converted("io:StringIO", Text()),
    "typing.BinaryIO": Converted("io:BytesIO", Bytes()),
    "_io.StringIO": Converted("io:StringIO", Text()),
    "_io.BytesIO": Converted("io:BytesIO", Bytes()),
}
AS_LIST = (list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Reversible, abc.Container)
AS_DICT = (dict, abc.Mapping, abc.MutableMapping)
RETURNING = {bool: (3, 4, 8), int: (2, 5, 7), float: (6,), str: (9,), type(None): (1, 11)}


def array_shape(arguments: str) -> Shape:
    found = re.search(r"numpy\.((?:u?int|float)\d+|bool)", arguments)
    dtype = found[1] if found else "float64"
    item: Shape = Real() if "float" in dtype else BOOLEAN
    if "int" in dtype:
        bits = int(dtype.rpartition("t")[2])
        item = (
            Integer(0, 2**bits - 1)
            if dtype[0] == "u"
            else Integer(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
        )
    tables = (Many("list", Many("list", item, width, width), 1, 6) for width in (2, 3))
    rows = Either([*[Many("list", item)] * 4, *tables])
    return Converted("numpy:array", rows, keyword("dtype", dtype))
