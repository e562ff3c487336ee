"""Adding to a JSON file that has comments and trailing commas, and moving no other byte."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ktui.cuda.includes import without_comments

_TRAILING_COMMA = re.compile(r'("(?:\\.|[^"\\])*")|,(?=\s*[\]}])')
_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()
_INDENT = "    "


@dataclass(frozen=True)
class _Node:
    value: object
    start: int
    end: int


@dataclass(frozen=True)
class _Edit:
    start: int
    end: int
    text: str


def merged(text: str, wanted: dict[str, object]) -> str:
    """`text` with all that `wanted` has. Lists only grow, and their objects go by `name`.

    Raises ValueError, with the line, if it is not JSON of that shape.
    """
    # An edit moves all that follows it, so the text is read again after each.
    while edit := _first_edit(text, wanted):
        inserted = edit.text.replace("\n", "\r\n") if "\r\n" in text else edit.text
        text = text[: edit.start] + inserted + text[edit.end :]
    return text


def _first_edit(text: str, wanted: dict[str, object]) -> _Edit | None:
    # What JSON forbids becomes spaces, so that every offset holds for the text too.
    code = without_comments(text).replace("\ufeff", " ", 1)
    code = _TRAILING_COMMA.sub(lambda found: found[1] or " ", code)
    top = _Node(json.loads(code), len(code) - len(code.lstrip()), len(code.rstrip()))
    return next(_edits(code, top, wanted, 0), None)


def _children(code: str, parent: _Node) -> Iterator[_Node]:
    """A list's items, or an object's keys and values in turn."""
    end = parent.start + 1
    while (gap := _BETWEEN.match(code, end)) and gap.end() < parent.end - 1:
        value, end = _DECODER.raw_decode(code, gap.end())
        yield _Node(value, gap.end(), end)


def _edits(code: str, node: _Node, wanted: object, depth: int) -> Iterator[_Edit]:
    if not isinstance(wanted, dict | list):
        if node.value != wanted:
            yield _Edit(node.start, node.end, _written(wanted))
        return
    if type(node.value) is not type(wanted):
        brackets = "{}" if isinstance(wanted, dict) else "[]"
        raise json.JSONDecodeError(f"Expecting {brackets}", code, node.start)
    children = list(_children(code, node))
    if isinstance(wanted, dict):
        known = {key.value: value for key, value in zip(children[::2], children[1::2], strict=True)}
        members = [(known.get(key), value, f"{_written(key)}: ") for key, value in wanted.items()]
    else:
        members = [(_item_like(value, children), value, "") for value in wanted]
    for child, value, label in members:
        if child:
            yield from _edits(code, child, value, depth + 1)
            continue
        entry = f"\n{label}{_written(value)}".replace("\n", "\n" + _INDENT * (depth + 1))
        if children:
            yield _Edit(children[-1].end, children[-1].end, f",{entry}")
        else:
            yield _Edit(node.start + 1, node.start + 1, f"{entry}\n{_INDENT * depth}")


def _item_like(wanted: object, items: list[_Node]) -> _Node | None:
    def identity(value: object) -> object:
        return ("name", value.get("name")) if isinstance(value, dict) else value

    return next((item for item in items if identity(item.value) == identity(wanted)), None)


def _written(value: object) -> str:
    return json.dumps(value, indent=_INDENT, ensure_ascii=False)
