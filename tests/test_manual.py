"""The manual's links lead somewhere, and it names every command and option."""

import re
from functools import cache
from urllib.parse import unquote, urlsplit

import click
from markdown_it import MarkdownIt
from places import ROOT

from ktui.cli.main import ktui


@cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links_in(page):
    inline = (child for token in tokens_of(page) for child in token.children or ())
    return filter(None, (each.attrGet("href") or each.attrGet("src") for each in inline))


def anchors_in(page):
    """As code hosts make them: from a page's headings, and from any other file's lines."""
    if page.suffix != ".md":
        return {f"L{number + 1}" for number in range(len(page.read_bytes().splitlines()))}
    tokens = tokens_of(page)
    titles = (tokens[at + 1] for at, token in enumerate(tokens) if token.type == "heading_open")
    texts = ("".join(child.content for child in title.children) for title in titles)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts}


def resolves(page, link):
    parts = urlsplit(link)
    target = (page.parent / unquote(parts.path)).resolve() if parts.path else page
    anchors = re.split(r"(?<=\d)-(?=L\d)", unquote(parts.fragment))  # L3-L7 is a range of lines.
    return target.exists() and (not parts.fragment or set(anchors) <= anchors_in(target))


def commands_of(group, prefix=""):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from commands_of(command, f"{name} ")
        else:
            yield prefix + name, command


def test_every_relative_link_and_anchor_resolves():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    links = [(page, link) for page in pages for link in links_in(page) if not urlsplit(link).scheme]
    assert links
    assert [(page, link) for page, link in links if not resolves(page, link)] == []


def test_every_command_and_option_is_named():
    page = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    options = set(re.findall(r"--[\w-]+", page))
    roofline_options = set(re.findall(r"--[\w-]+", (ROOT / "docs/ascend.md").read_text("utf-8")))
    for name, command in commands_of(ktui):
        assert re.search(rf"^\| `{name}[ `]", page, re.MULTILINE), name
        known = options | roofline_options if name == "roofline" else options
        taken = {flag for each in command.params for flag in each.opts if flag.startswith("--")}
        assert taken <= known, name


def test_every_picture_shows_something():
    pictures = list((ROOT / "docs/images").glob("*.svg"))
    assert pictures
    assert [path.name for path in pictures if path.read_text("utf-8").count("<text") < 6] == []
