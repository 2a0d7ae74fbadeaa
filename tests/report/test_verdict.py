from dataclasses import dataclass

import pytest

from ordeal import ConfigError
from ordeal.report.document import Document
from ordeal.report.verdict import Verdict


@dataclass(frozen=True, repr=False)
class Result(Verdict):
    exit_code: int = 0

    def document(self):
        return Document("title", f"code {self.exit_code}", "bad" if self.exit_code else "good")

    def to_dict(self):
        return {}


def test_only_a_green_verdict_passes_its_check():
    Result(0).check()
    for code in (1, 2):
        with pytest.raises(AssertionError, match=f"code {code}"):
            Result(code).check()


def test_a_verdict_cannot_be_asserted_by_accident():
    with pytest.raises(TypeError, match="check"):
        bool(Result(1))


def test_a_verdict_displays_itself():
    assert repr(Result(1)) == "<Result 'code 1'>"
    assert "<h1>code 1</h1>" in Result(1)._repr_html_()


@pytest.mark.parametrize(
    ("name", "start"),
    [("r.txt", "code 1\n"), ("r.md", "## code 1"), ("r.HTML", "<!doctype"), ("r.xml", "<?xml")],
)
def test_the_suffix_picks_the_format(tmp_path, name, start):
    assert Result(1).write_report(tmp_path / "new" / name).read_text("utf-8").startswith(start)


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="pass format="):
        Result().write_report(tmp_path / "trace.json")
    with pytest.raises(ConfigError, match="Did you mean 'junit'"):
        Result().write_report(tmp_path / "r", "xunit")
    assert not list(tmp_path.iterdir())
