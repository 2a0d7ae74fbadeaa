"""The manual's examples run, its commands parse and its links lead somewhere.

A page's `python` blocks run in order, as one script, in an empty folder. A block fenced as `py` is
left out. A block with `title="NAME"` is written to that file instead of being run. A page that
holds `<!-- docs: docker -->` is skipped where there is no Docker.
"""

import re
import shlex
import subprocess
import sys
import tomllib
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from ordeal_cli.parser import build_parser, parse

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])
NEEDS_DOCKER = "<!-- docs: docker -->"
COMMAND = re.compile(r"(?:^|&&|run:)[\s$]*(?:python3? -m )?ordeal ((?:[a-z]+\b(?!:)|--)[^&|;>]*)")
PLACEHOLDER = re.compile(r"\[|\.\.\.|<|\$|\bN\b")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@cache
def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def fences(page, *languages):
    blocks = [token for token in tokens_of(page) if token.type == "fence"]
    return [b for b in blocks if not languages or b.info.partition(" ")[0] in languages]


def title_of(block):
    return next(iter(re.findall(r'title="(.+?)"', block.info)), None)


def anchors_of(page):
    tokens, anchors = tokens_of(page), []
    for number, token in enumerate(tokens):
        if token.type == "heading_open":
            text = "".join(child.content for child in tokens[number + 1].children)
            anchors.append(re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-"))
    return {f"{a}-{n}" if (n := anchors[:i].count(a)) else a for i, a in enumerate(anchors)}


def links_of(page):
    inline = [child for token in tokens_of(page) for child in token.children or ()]
    targets = [child.attrs.get("href") or child.attrs.get("src") for child in inline]
    for token in (*tokens_of(page), *inline):
        if token.type.startswith("html"):
            targets += re.findall(r'(?:href|src)="(.*?)"', token.content)
    return [link for link in map(urlsplit, filter(None, targets)) if not link.scheme]


def check_commands(text):
    """Parse each `ordeal ...` in `text`, unless it is a pattern such as `ordeal demo [DIR]`."""
    parser = build_parser()
    for line in text.replace("\\\n", "").splitlines():
        for words in COMMAND.findall(line):
            words = re.split(r"\s{3,}|\s#|\s2$", words)[0]  # What follows is a remark.
            if not PLACEHOLDER.search(words):
                with suppress(SystemExit):  # --help and --version; a mistake is a UsageError.
                    parse(parser, shlex.split(words))


@pytest.mark.slow
@pytest.mark.parametrize(
    "file",
    [page for page in PAGES if any(not title_of(block) for block in fences(page, "python"))],
    ids=name_of,
)
def test_examples_run(file, tmp_path, request):
    if NEEDS_DOCKER in file.read_text("utf-8"):
        request.getfixturevalue("python_image")
    script = []
    for block in fences(file):
        script += [""] * (block.map[0] + 1 - len(script))  # A traceback gives the page's lines.
        if title := title_of(block):
            path = tmp_path / title
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists():  # A later version takes over at its own place on the page.
                script.append(
                    f"__import__('pathlib').Path({title!r}).write_text({block.content!r})"
                )
            else:
                path.write_text(block.content, "utf-8")
        elif block in fences(file, "python"):
            script += block.content.splitlines()
    (tmp_path / "docs_page.py").write_text("\n".join(script), "utf-8")
    done = subprocess.run(
        [sys.executable, "-B", "docs_page.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("file", PAGES, ids=name_of)
def test_examples_parse(file):
    for block in fences(file, "toml"):
        tomllib.loads(block.content)
    for block in fences(file, "python"):
        compile(block.content, f"{name_of(file)}:{block.map[0]}", "exec")
    for block in fences(file, "sh", "bash", "shell", "yaml"):
        check_commands(block.content)
    for block in fences(file, "console"):
        check_commands("\n".join(re.findall(r"(?m)^\$ (?:.*\\\n)*.*", block.content)))


def test_the_examples_in_every_help_text_parse():
    parser = build_parser()
    for command in (parser, *parser._subparsers._group_actions[0].choices.values()):
        assert "\n  ordeal " in command.epilog
        check_commands(command.epilog)


@pytest.mark.parametrize("file", PAGES, ids=name_of)
def test_links_lead_somewhere(file):
    broken = []
    for link in links_of(file):
        target = file.parent / unquote(link.path) if link.path else file
        checks_anchor = link.fragment and target.suffix == ".md"
        if not target.exists() or (checks_anchor and link.fragment not in anchors_of(target)):
            broken.append(link.geturl())
    assert not broken


def test_the_readme_links_to_every_page():
    linked = {link.path for link in links_of(ROOT / "README.md")}
    assert not {name_of(page) for page in ROOT.glob("docs/*.md")} - linked
