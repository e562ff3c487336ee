"""Everything that ktui says has a Chinese wording with the same placeholders."""

import ast
import json
from string import Formatter

from places import ROOT
from rich.console import Console

from ktui.display.prose import prose

TRANSLATED_ARGUMENTS = {"tr": slice(0, 1), "translatable": slice(0, 1), "shortcut": slice(2, 4)}


def spoken():
    """Every text in the source that is translated when it is shown."""
    found = set()
    for path in [*(ROOT / "ktui").rglob("*.py"), *(ROOT / "screens").rglob("*.py")]:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") in TRANSLATED_ARGUMENTS:
                texts = node.args[TRANSLATED_ARGUMENTS[node.func.id]]
                found |= {each.value for each in texts if isinstance(each, ast.Constant)}
    return found


def translations():
    paths = sorted((ROOT / "ktui/language/zh").glob("*.json"))
    return [pair for path in paths for pair in json.loads(path.read_text()).items()]


def placeholders(text):
    return {(name, spec) for _, name, spec, _ in Formatter().parse(text) if name}


def test_exactly_what_is_said_is_translated_once():
    assert sorted(text for text, _ in translations()) == sorted(spoken())


def test_translations_keep_their_placeholders():
    pairs = translations()
    assert [text for text, chinese in pairs if placeholders(text) != placeholders(chinese)] == []


def test_chinese_prose_fills_its_lines_and_none_starts_with_a_stop():
    lines = Console(width=12).render_lines(prose("用 warp 做归约求和，再写出结果。"), pad=False)
    texts = ["".join(segment.text for segment in line).rstrip() for line in lines]
    assert texts == ["用 warp 做归", "约求和，再写", "出结果。"]
