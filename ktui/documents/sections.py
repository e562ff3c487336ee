"""Updating a document in place, around what people have written in it.

Each section starts with a comment that holds a short hash of every line that ktui wrote there.
That is enough for a three-way merge: any other line is a person's.
"""

import base64
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import chain

MARKER = re.compile(r"<!-- ktui:([\w.-]+) ((?:[A-Za-z0-9+/]{4})*) -->[ \t]*")
_ONE_HASH = re.compile("....")
_LINE_END = re.compile(r"\r\n?|\n")
_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class Merged:
    """A document after the merge."""

    text: str
    displaced: tuple[str, ...] = ()
    """A person's text that had to leave its place, as that has been rewritten."""


@dataclass(frozen=True)
class _Section:
    """The hashes of the lines that ktui wrote in a section, and the lines that it has today."""

    hashes: list[str]
    lines: list[str]


@dataclass(frozen=True)
class _Edit:
    """A person's lines, in place of ktui's lines from `start` to `end`."""

    start: int
    end: int
    lines: list[str]


def _hash(line: str) -> str:
    # A Markdown formatter pads tables, which makes no line a person's.
    bare = re.sub(r"-{3,}", "-", "".join(line.split()))
    return base64.b64encode(hashlib.sha256(bare.encode()).digest()[:3]).decode()


_BLANK = _hash("")


def _hashes(lines: Sequence[str]) -> list[str]:
    return [_hash(line) for line in lines]


def _trimmed(lines: Sequence[str]) -> list[str]:
    filled = [index for index, line in enumerate(lines) if line.strip()]
    return list(lines[filled[0] : filled[-1] + 1]) if filled else []


def _marker(name: str, lines: Sequence[str]) -> str:
    return f"<!-- ktui:{name} {''.join(_hashes(lines))} -->"


def _matcher(old: Sequence[str], new: Sequence[str]) -> SequenceMatcher[str]:
    return SequenceMatcher(lambda line_hash: line_hash == _BLANK, old, new, autojunk=False)


def _split(text: str) -> tuple[list[str], dict[str, _Section]]:
    """What precedes the first section, and the sections. A copy of a section is a person's text."""
    preamble: list[str] = []
    sections: dict[str, _Section] = {}
    lines = preamble
    for line in text.split("\n"):
        marker = MARKER.fullmatch(line)
        if marker is None:
            lines.append(line)
        elif marker[1] not in sections:
            name, hashes = marker.groups()
            lines = []
            sections[name] = _Section(_ONE_HASH.findall(hashes), lines)
    return preamble, sections


def merge(existing: str, generated: Mapping[str, str], displaced_label: str) -> Merged:
    """Put the `generated` sections into a document, by name. With nothing new, no byte changes."""
    fresh = {name: _trimmed(text.split("\n")) for name, text in generated.items()}
    text = _LINE_END.sub("\n", existing.removeprefix(_BYTE_ORDER_MARK))
    _, sections = _split(text)
    stored = {name: section.hashes for name, section in sections.items()}
    if stored == {name: _hashes(lines) for name, lines in fresh.items()}:
        return Merged(existing)
    for name, lines in fresh.items():
        if name not in stored:
            text = _with_marker_restored(text, name, lines)
    merged = _merge_sections(text, fresh, displaced_label)
    # The file keeps its own line endings and its byte-order mark.
    ending = _LINE_END.search(existing)
    text = merged.text.replace("\n", ending[0]) if ending else merged.text
    if existing.startswith(_BYTE_ORDER_MARK):
        text = _BYTE_ORDER_MARK + text
    return Merged(text, merged.displaced)


def _merge_sections(text: str, fresh: dict[str, list[str]], displaced_label: str) -> Merged:
    preamble, sections = _split(text)
    # The runs of lines under each fresh section, in the fresh order. The preamble has no name.
    passages: dict[str, list[list[str]]] = {name: [] for name in ("", *fresh)}
    passages[""].append(_trimmed(preamble))
    displaced = []
    # A person's text in a section that is gone goes to the last one before it that stays.
    home = ""
    for name, section in sections.items():
        lines, homeless = _updated(section, fresh.get(name, []))
        if name in fresh:
            home = name
            passages[name].append([_marker(name, fresh[name]), *lines])
        if homeless:
            passages[home] += [[displaced_label], *homeless]
            displaced += ["\n".join(each) for each in homeless]
    for name in fresh.keys() - sections.keys():
        passages[name].append([_marker(name, fresh[name]), *fresh[name]])
    in_order = chain.from_iterable(passages.values())
    return Merged(
        "\n\n".join("\n".join(each) for each in in_order if each) + "\n", tuple(displaced)
    )


def _with_marker_restored(text: str, name: str, lines: list[str]) -> str:
    """Put back the comment of a section that has only lost that, lest it be written twice."""
    body = "\n".join(lines)
    marked = f"{_marker(name, lines)}\n{body}"
    restored = f"\n{text}".replace(f"\n{body}\n", f"\n{marked}\n", 1).removeprefix("\n")
    # The same words may stand in another section, as that section's own.
    is_theft = restored != text and _own_lines(restored, name) < _own_lines(text, name)
    return text if is_theft else restored


def _own_lines(text: str, but: str) -> int:
    """How many of the lines that ktui wrote are still there, in all sections but one."""
    _, sections = _split(text)
    count = 0
    for name, section in sections.items():
        if name != but:
            count += len(_surviving(section.hashes, _trimmed(section.lines)))
    return count


def _surviving(hashes: list[str], lines: list[str]) -> dict[int, int]:
    """For each hashed line that is among `lines`, its old index and its index there."""
    blocks = _matcher(hashes, _hashes(lines)).get_matching_blocks()
    return {old + offset: new + offset for old, new, size in blocks for offset in range(size)}


def _edits(section: _Section, lines: list[str]) -> Iterator[_Edit]:
    for kind, start, end, first, last in _matcher(section.hashes, _hashes(lines)).get_opcodes():
        if kind != "equal":
            yield _Edit(start, end, lines[first:last])


def _updated(section: _Section, fresh: list[str]) -> tuple[list[str], list[list[str]]]:
    """The fresh lines with a person's edits, and the edits for which they have no place."""
    written = _trimmed(section.lines)
    if section.hashes == _hashes(fresh):
        return written, []
    moved_to = _surviving(section.hashes, fresh)
    lines, homeless = list(fresh), []
    # From the end, so that an edit does not shift the places of those before it.
    for edit in reversed(list(_edits(section, written))):
        if not fresh:
            start = None
        elif edit.start < edit.end:
            start = _place_replacement(edit, moved_to, fresh)
        else:
            start = _place_insertion(edit.start, moved_to, len(section.hashes), fresh)
        if start is not None:
            lines[start : start + edit.end - edit.start] = edit.lines
        elif own := _trimmed(edit.lines):
            homeless.append(own)
    return lines, homeless[::-1]


def _place_replacement(edit: _Edit, moved_to: dict[int, int], fresh: list[str]) -> int | None:
    """Where the lines that a person replaced or removed start, if they still stand together."""
    if any(index not in moved_to for index in range(edit.start, edit.end)):
        return None
    first, last = moved_to[edit.start], moved_to[edit.end - 1]
    if last - first != edit.end - 1 - edit.start:
        return None
    if edit.lines:
        return first
    # A removal holds only for whole passages, or a new row could be left without its table.
    for inner, outer in ((first, first - 1), (last, last + 1)):
        has_grown = not _is_gap(fresh, outer) and outer not in moved_to.values()
        if has_grown and not _is_gap(fresh, inner):
            return None
    return first


def _place_insertion(
    index: int, moved_to: dict[int, int], size: int, fresh: list[str]
) -> int | None:
    """Where lines that a person added belong, if what they stood beside is still there."""
    if index == 0:
        return 0
    if index == size:
        return len(fresh)
    before, after = moved_to.get(index - 1), moved_to.get(index)
    if after is None:
        return before + 1 if before is not None and _is_gap(fresh, before) else None
    is_between_passages = _is_gap(fresh, after) or _is_gap(fresh, after - 1)
    return after if before == after - 1 or is_between_passages else None


def _is_gap(lines: list[str], index: int) -> bool:
    return not (0 <= index < len(lines) and lines[index].strip())
