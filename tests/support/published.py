"""Reading generated documents as a code host does, and what must hold for all of them."""

import re
from itertools import pairwise
from urllib.parse import unquote
from xml.etree import ElementTree

from markdown_it import MarkdownIt

from ktui.documents import publishing
from ktui.project.config import load_project

_PARSER = MarkdownIt().enable(["table", "strikethrough"])
_FIGURE = re.compile(r"(?<![A-Za-z\d-])\d[\d.]*(?: [um]?s\b|x\b|%)")
# A prediction, the decision bar, the interval's level, a product that names its runs, and what is
# said to be assumed.
_NO_MEASUREMENT = re.compile(
    r"(?:predicted: |预期 )[\d.]+x|\b(?:3%|95%|1x)|[\d.]+x ?[(（]$"
    r"|(?:assuming|假设一次启动需) [\d.]+ us|[\d.]+ us(?: \(assumed\)|（假设）)"
)


def docgen(shop, name="scale", language=None):
    """Returns the plan that was written."""
    planned = publishing.plan(load_project(shop.root).kernel(name), language)
    publishing.write(planned)
    return planned


def contents(shop):
    return {path: path.read_bytes() for path in shop.root.glob("docs/*/*")}


def pieces(page):
    """Each piece of running text, with the address that it links to, if any."""
    for block in _PARSER.parse(page.read_text()):
        address = None
        for token in block.children or ():
            if token.type.startswith("link_"):
                address = token.attrs.get("href")
            elif token.type == "image":
                yield token.content, token.attrs["src"]
            else:
                assert token.type != "html_inline", token.content
                yield token.content, address


def shown(page):
    """The running text, a line for each paragraph, item, heading and cell."""
    blocks = (each.children for each in _PARSER.parse(page.read_text()) if each.children)
    return "\n".join("".join(token.content for token in block) for block in blocks)


def _check_link(root, page, label, address):
    path, _, anchor = address.partition("#")
    target = (page.parent / unquote(path)).resolve()
    assert target.is_file() and target.is_relative_to(root.resolve()), (page, address)
    text = target.read_text()
    assert all(int(line) <= text.count("\n") for line in re.findall(r"\d+", anchor))
    if target.name == "report.md":
        measured = re.findall(r"[\d.]+ [um]?s|\d\.\d{3}x|^\d\.[\de-]+$", label)
        assert all(each in text for each in measured), (label, target)


def check_published(root):
    """Links resolve, figures are linked and are in their reports, and no heading is empty."""
    pages = list(root.glob("docs/*/*.md"))
    assert pages
    for page in pages:
        for text, address in pieces(page):
            if address:
                _check_link(root, page, text, address)
            else:
                assert not _FIGURE.search(_NO_MEASUREMENT.sub("", text)), (page, text)
        blocks = [each for each in _PARSER.parse(page.read_text()) if each.level == 0]
        html = [each for each in blocks if each.type == "html_block"]
        assert all(re.fullmatch(r"<!-- ktui[^<>]*-->\n", each.content) for each in html)
        tags = [each.tag for each in blocks if each.nesting >= 0 and each not in html]
        for tag, following in pairwise([*tags, "h1"]):
            assert not (re.fullmatch(r"h\d", following) and "h9" > tag >= following), page
    for plot in root.glob("docs/*/*.svg"):
        tags = {each.tag.rpartition("}")[2] for each in ElementTree.parse(plot).iter()}
        assert tags <= {"svg", "title", "style", "rect", "text", "polyline", "circle"}
