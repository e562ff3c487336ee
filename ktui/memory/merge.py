"""Merging two versions of a memory file entry by entry.

Git merges lines. Two decisions added at the end of the log then conflict, and as they share most
of their lines, keeping both sides would shuffle their fields.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

from ktui.memory import labels, markdown_lines
from ktui.memory.document import Document
from ktui.memory.labels import Field
from ktui.memory.parsing import read_entries
from ktui.memory.spans import EntryStyle
from ktui.model.memory import Section
from ktui.project.repository import Repository

_OF_THE_LAST_KEEP = (Field.BEST_VERSION, Field.LATENCY, Field.ROOFLINE)
_MARKER = re.compile(r"([<|=>])\1{6}(?: |\r?$)")


class _Depth(IntEnum):
    """Blocks added at one place go in this order, so that none falls under another's heading."""

    ROW = 0
    TEXT = 1
    ENTRY = 2
    SECTION = 3


@dataclass(frozen=True)
class _Block:
    depth: _Depth
    blank_lines: str
    text: str
    field: Field | None = None


_Key = tuple[str, int]
_Blocks = Mapping[_Key, _Block]


def merge(path: Path, base: str, ours: str, theirs: str) -> str:
    """Both sides' changes since `base`, which is empty if there is none. Our additions come first.

    Where both changed the same lines, the result has conflict markers.
    """
    if ours == base:
        return theirs
    if theirs in (base, ours):
        return ours
    old, mine, other = (
        _blocks(path, _plain(text)) if text else {} for text in (base, ours, theirs)
    )
    theirs_is_best = _adds_a_keep(path, ours, theirs)
    merged = (
        _merged(path, old.get(key), mine.get(key), other.get(key), theirs_is_best)
        for key in _order(old, mine, other)
    )
    text = "".join(block.blank_lines + block.text for block in merged if block)
    model = theirs if _conventions(ours) == _conventions(base) else ours
    mark, newline = _conventions(model)
    return mark + text.replace("\n", newline)


def _adds_a_keep(path: Path, ours: str, theirs: str) -> bool:
    """Whether the merged log's last keep will be theirs."""
    last = read_entries(Document(path, theirs)).last_keep
    known = Document(path, ours).sections[Section.DECISIONS].entries
    return last is not None and all(each.id != last.id for each in known)


def _conventions(text: str) -> tuple[str, str]:
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    return mark, "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"


def _plain(text: str) -> str:
    mark, newline = _conventions(text)
    return text.removeprefix(mark).replace(newline, "\n").removesuffix("\n") + "\n"


def _parts(document: Document) -> Iterator[tuple[int, int, str, _Depth, Field | None]]:
    """The start, end and name of each part that ktui knows."""
    for kind, section in document.sections.items():
        head = section.head
        if kind is Section.CONTRACT:
            yield head.start, section.end, kind, _Depth.SECTION, None
            continue
        yield head.start, section.body, kind, _Depth.SECTION, None
        for each in head.fields if kind is Section.STATE else ():
            field = labels.field_named(each.label)
            depth = _Depth.TEXT if each.owns_lines else _Depth.ROW
            yield each.start, each.end, f"{kind} {field or each.label}", depth, field
        for entry in section.entries:
            depth = {EntryStyle.ROW: _Depth.ROW, EntryStyle.BULLET: _Depth.TEXT}.get(
                entry.form, _Depth.ENTRY
            )
            yield entry.start, entry.end, f"{kind} {entry.id or entry.title}", depth, None
        yield section.end, section.end, "", _Depth.SECTION, None


def _blocks(path: Path, text: str) -> _Blocks:
    """The whole text, cut into named blocks."""
    document = Document(path, text)
    lines, found, seen = document.lines, {}, Counter[str]()
    taken, section = 0, ""

    def take(end: int, name: str, depth: _Depth, field: Field | None = None) -> None:
        nonlocal taken
        first = next((n for n in range(taken, end) if lines[n].strip()), end)
        if end > taken:
            seen[name] += 1
            parts = "".join(lines[taken:first]), "".join(lines[first:end])
            found[name, seen[name]], taken = _Block(depth, *parts, field), end

    def take_unknown(end: int) -> None:
        first = next((line for line in lines[taken:end] if line.strip()), "")
        if heading := markdown_lines.heading(first):
            take(end, f"# {heading[1]}" if taken else "", _Depth.SECTION)
        else:
            take(end, section, _Depth.TEXT)

    for start, end, name, depth, field in sorted(_parts(document), key=lambda part: part[:2]):
        take_unknown(document.trimmed(start))
        if name:
            take(document.trimmed(end), name, depth, field)
            section = f"text in {name}" if depth is _Depth.SECTION else section
    take_unknown(document.trimmed(len(lines)))
    take(len(lines), "end", _Depth.SECTION)
    return found


def _order(base: _Blocks, ours: _Blocks, theirs: _Blocks) -> Iterator[_Key]:
    """Shared blocks as the side that moved them has them, each followed by what was added there."""
    added: dict[_Key | None, list[tuple[_Depth, _Key]]] = defaultdict(list)
    for side, other in ((ours, theirs), (theirs, ours)):
        after, depth = None, _Depth.ROW
        for key, block in side.items():
            if key in other:
                after, depth = key, _Depth.ROW
            else:
                depth = max(depth, block.depth)
                added[after].append((depth, key))
    we_moved = [key for key in ours if key in base] != [key for key in base if key in ours]
    shared = [key for key in (ours if we_moved else theirs) if key in ours and key in theirs]
    for place in (None, *shared):
        yield from [place] if place else ()
        yield from (key for _, key in sorted(added.get(place, ()), key=lambda each: each[0]))


def _merged(
    path: Path,
    base: _Block | None,
    ours: _Block | None,
    theirs: _Block | None,
    theirs_is_best: bool,
) -> _Block | None:
    old = base.text if base else None
    if ours is None or theirs is None:
        # What one side deleted stays if the other changed it.
        only = ours or theirs
        return only if only and only.text != old else None
    block = theirs if base and ours.blank_lines == base.blank_lines else ours
    if theirs.text in (old, ours.text):
        return replace(block, text=ours.text)
    if ours.text == old:
        return replace(block, text=theirs.text)
    if ours.field in _OF_THE_LAST_KEEP:
        return replace(block, text=theirs.text if theirs_is_best else ours.text)
    if ours.field is Field.NEXT_STEP:
        return replace(block, text=ours.text + theirs.text)
    text = Repository(path.parent).merge_lines(old or "", ours.text, theirs.text)
    return replace(block, text=text)


def sides(text: str) -> tuple[str, str] | None:
    """Ours and theirs, from a text with conflict markers. None if the markers do not pair up."""
    ours, theirs, within = [], [], ">"
    for line in re.findall(r"[^\n]*\n|[^\n]+", text):
        marker = found[1] if (found := _MARKER.match(line)) else None
        if marker and within + marker in ("><", "<|", "<=", "|=", "=>"):
            within = marker
        elif marker in ("<", ">"):
            return None
        else:
            ours += [line] if within in "<>" else []
            theirs += [line] if within in "=>" else []
    return ("".join(ours), "".join(theirs)) if within == ">" else None
