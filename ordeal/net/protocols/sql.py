"""Names SQL statements, and follows a connection's transaction.

A statement gets the same label whether its driver sends values in the text or beside it.
"""

import re
from functools import lru_cache

from .dialect import Meaning

_MAX_LABEL = 2000

_NUMBER = r"0x[0-9a-f]+|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_ESCAPED = r"'(?:[^'\\]++|\\.|'')*+(?:'|\\?\Z)"
_COMMENT = r"--[^\n]*|/\*.*?(?:\*/|\Z)"


def _tokens(comment: str, name: str, string: str) -> re.Pattern[str]:
    value = rf"{string}|{_NUMBER}|(?:true|false|null)\b"
    return re.compile(
        rf"(?P<space>(?:\s+|{comment})+)|(?P<kept>is\s+(?:not\s+)?(?:null|true|false)\b|{name})"
        rf"|(?P<value>{value})|[^\W\d][\w$]*",
        re.IGNORECASE | re.DOTALL,
    )


_POSTGRES = _tokens(
    _COMMENT,
    r'"[^"]*"',
    rf"e{_ESCAPED}|(?:[bxn]|u&)?'(?:[^']++|'')*+(?:'|\Z)|\$\d+"
    r"|\$(?P<tag>\w*)\$.*?(?:\$(?P=tag)\$|\Z)",
)
_MYSQL = _tokens(
    r"--\s[^\n]*|#[^\n]*|/\*.*?(?:\*/|\Z)",
    r"`[^`]*`",
    rf"(?:_\w+\s*)?[bxn]?{_ESCAPED}|" + _ESCAPED.replace("'", '"'),
)
_NAME = r'(?:"[^"]*"|`[^`]*`|[^\W\d][\w$]*)'
# What varies with the values, though it is not one: signs, casts, list lengths, generated names.
_TIDYING = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"\( ", "("),
        (r" (?=[),;])", ""),
        (r"(?<=[-+*/=<>(,\[]) ?(?<![)?\w])-\?", " ?"),
        (r"\b(select|and|or|then|else|between|limit|offset) -\?", r"\1 ?"),
        (r"\barray ?\[(?:[?, ]|::\w+)*\]", "?"),
        (
            r"\?(?:::\w+(?: with(?:out)? time zone| precision| varying)?(?:\([?, ]+\))?(?:\[\])*)+",
            "?",
        ),
        (r" ?([-+*/=<>,|!]+) ?\?", r"\1?"),
        (r"([-+*/=<>|!]+)\?", r" \1 ?"),
        (r",\?", ", ?"),
        (r"\( \?", "(?"),
        (r"\bin ?\(\?(?:, \?)*\)", "IN (?)"),
        (r"(\((?:[^()]|\([^()]*\))*+\))(?:, ?\1)+", r"\1"),
        (rf"\b(declare|(?:fetch|move)\b[^;]{{0,30}}? (?:from|in)|close) {_NAME}", r"\1 ?"),
        (r"(?<=_)(?:[0-9a-f]{16,}|\d{4,})", "?"),
    )
]
_TABLES = re.compile(
    rf"(?<!\bfor )(?<!\bdo )(?<!\bkey )(?<!\bdistinct )"
    rf"\b(?:from|join|into|update|table|truncate(?! table)|copy) (?:only |if (?:not )?exists )?"
    rf"(?!(?:lateral|stdin|stdout)\b)((?:{_NAME}\.)*{_NAME})",
    re.IGNORECASE,
)
_CATALOG = re.compile(r"pg_|information_schema\.|performance_schema\.|mysql\.", re.IGNORECASE)
_FUNCTION = re.compile(r"(\w+)\(")
_ASKS_ABOUT_THE_SESSION = re.compile(
    r"version|current_\w+|set_config|database|schema|user|connection_id|pg_backend_pid|cast|"
    r"n?(var)?char|convert_tz|to_regtype|pg_is_in_recovery|pg_advisory_unlock_all|timediff|now"
)
_SET_UP = re.compile(
    r"$|(set|show|reset|discard|deallocate|use|unlisten|close|savepoint|release|prepare(?! tra))\b"
    r"|rollback (work |transaction )?to\b"
)
_BEGINS = re.compile(r"begin\b(?! not atomic)|start transaction\b")
_ENDS = re.compile(r"(commit|end|rollback|abort)\b(?! prepared)")
_READS = re.compile(r"\(*(select|with|values|table|explain|declare|fetch|move|describe|listen)\b")
_CHANGES = re.compile(r"\b(insert into|delete from|merge into|(?<!for )(?<!key )update|nextval)\b")
_UNSAID = re.compile(r"(call|do|execute|lock|unlock)\b")
_AUTOCOMMIT = re.compile(r"(?i)\bautocommit\s*=\s*'?(?:(0|off|false)|1|on|true)")
_MANY_COLUMNS = re.compile(r"(?i)\b(select) (?:(?! (?:from|select) )[\w., ]){50,}+ (?=from )")
_PREPARE = re.compile(rf"prepare ({_NAME}) ?(?:\(.*?\) )?as (.*)", re.IGNORECASE)
_EXECUTE = re.compile(rf"execute ({_NAME})", re.IGNORECASE)


def label_of(text: str, *, mysql: bool = False) -> str:
    """Return a statement with "?" for each value, and without its comments."""
    label = (_MYSQL if mysql else _POSTGRES).sub(_replacement, text)
    return _tidy(label)


def _replacement(token: re.Match[str]) -> str:
    return " " if token["space"] else "?" if token["value"] else token[0]


@lru_cache(maxsize=512)
def _tidy(label: str) -> str:
    for pattern, replacement in _TIDYING:
        label = pattern.sub(replacement, label)
    return label.strip("; ")


@lru_cache(maxsize=512)
def _meaning(statement: str) -> Meaning | None:
    """Return what one labelled statement does, or None if it only sets up the session."""
    lower = statement.lower()
    if _SET_UP.match(lower):
        return None
    tables = [re.sub('["`]', "", name) for name in _TABLES.findall(statement)]
    writes: bool | None = None if _UNSAID.match(lower) else True
    if _READS.match(lower) and not _CHANGES.search(lower):
        writes = False
        if any(map(_CATALOG.match, tables)):
            return None
        if not tables and lower.startswith("select"):
            if all(map(_ASKS_ABOUT_THE_SESSION.fullmatch, _FUNCTION.findall(lower))):
                return None
            writes = None  # A function can do anything.
    subjects = dict.fromkeys(name.rpartition(".")[2].lower() for name in tables)
    return Meaning(statement, writes, tuple(subjects))


def _together(label: str, parts: list[Meaning]) -> Meaning:
    said = {part.writes for part in parts}
    writes = True if True in said else None if None in said else False
    subjects = tuple(dict.fromkeys(name for part in parts for name in part.subjects))
    return Meaning(_brief(label, subjects), writes, subjects)


@lru_cache(maxsize=512)
def _brief(label: str, tables: tuple[str, ...]) -> str:
    """Leave out what an ORM adds, so that a person sees the table and the condition."""
    label = re.sub(r"""(["`])(\w+)\1""", r"\2", label)
    if len(tables) == 1:
        label = re.sub(rf"(?i)\b{re.escape(tables[0])}\.", "", label)
    return _MANY_COLUMNS.sub(r"\1 ... ", label)[:_MAX_LABEL]


class Session:
    """One connection's statements.

    Beginning a transaction is no call, since nobody else can tell that it happened. Ending one is
    a call if it held any, and stands for all that they touched.
    """

    def __init__(self, *, mysql: bool) -> None:
        self._mysql = mysql
        self._autocommit = True
        self._begun = False
        self._uncommitted: dict[Meaning, None] = {}
        self._prepared: dict[str, str] = {}

    @property
    def in_transaction(self) -> bool:
        return self._begun or not self._autocommit

    def label(self, text: bytes) -> str:
        return label_of(text.decode("utf-8", "replace"), mysql=self._mysql)

    def run_text(self, text: bytes) -> tuple[Meaning | None, bool]:
        label = self.label(text)
        setting = self._mysql and label[:4].lower() == "set "
        if setting and (value := _AUTOCOMMIT.search(text.decode("latin-1"))):
            self._autocommit = not value[1]
        return self.run(label)

    def run(self, label: str) -> tuple[Meaning | None, bool]:
        """Return the meaning of some labelled statements, and whether their reply is decisive."""
        if prepare := _PREPARE.match(label):
            self._prepared[prepare[1]] = prepare[2]
        elif execute := _EXECUTE.match(label):
            label = self._prepared.get(execute[1], label)
        parts, ended = [], False
        for statement in map(str.strip, label.split(";")):
            lower = statement[:40].lower()
            if _BEGINS.match(lower):
                self._begun = True
            elif (end := _ENDS.match(lower)) and not _SET_UP.match(lower):
                if self._uncommitted:
                    whole = _together(statement, list(self._uncommitted))
                    kept = end[1] in ("commit", "end")
                    parts.append(whole if kept else whole._replace(writes=False))
                self._begun, self._uncommitted, ended = False, {}, True
            elif meaning := _meaning(statement):
                parts.append(meaning)
                if self.in_transaction:
                    self._uncommitted[meaning] = None
        return _together(label, parts) if parts else None, ended or not self.in_transaction
