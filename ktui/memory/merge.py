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
from typing import NamedTuple

from ktui.memory import labels, markdown_lines
from ktui.memory.document import Document
from ktui.memory.labels import OF_THE_LAST_KEEP, Field
from ktui.memory.parsing import read_entries
from ktui.memory.spans import EntryStyle
from ktui.model.memory import Section
from ktui.project.git import Git
from ktui.project.patching import OnConflict, merge_lines

_BYTE_ORDER_MARK = "\ufeff"

# The sign of each of git's conflict markers, by what comes after it.
_OURS, _BASE, _THEIRS, _BOTH = "<", "|", "=", ">"
_NEXT_MARKERS = {_BOTH: (_OURS,), _OURS: (_BASE, _THEIRS), _BASE: (_THEIRS,), _THEIRS: (_BOTH,)}
_MARKER = re.compile(r"(?P<sign>[<|=>])\1{6}(?: |\r?$)")


class _Depth(IntEnum):
    """The order of blocks added at one place, so that none falls under another's heading."""

    ROW = 0
    TEXT = 1
    ENTRY = 2
    SECTION = 3


_ENTRY_DEPTHS = {
    EntryStyle.ROW: _Depth.ROW,
    EntryStyle.BULLET: _Depth.TEXT,
    EntryStyle.HEADING: _Depth.ENTRY,
}


class _Part(NamedTuple):
    """Lines that ktui knows: a section's heading, a field of the state, or an entry.

    One without a name has no lines, and marks a section's end.
    """

    start: int
    end: int
    name: str
    depth: _Depth
    field: Field | None = None


@dataclass(frozen=True)
class _Block:
    """Text that is merged as one, with the blank lines before it."""

    depth: _Depth
    blank_lines: str
    text: str
    field: Field | None = None


_Key = tuple[str, int]
"""A block's name, and which of those with that name it is."""
_Blocks = Mapping[_Key, _Block]


class _Conventions(NamedTuple):
    byte_order_mark: str
    newline: str


def merge(path: Path, base: str, ours: str, theirs: str) -> str:
    """Join both sides' changes since `base`, which is empty if there is none.

    Our additions come first. Where both changed the same lines, the result has conflict markers.
    """
    if ours == base:
        return theirs
    if theirs in (base, ours):
        return ours
    base_blocks = _blocks(path, base)
    our_blocks = _blocks(path, ours)
    their_blocks = _blocks(path, theirs)
    theirs_is_best = _last_keep_is_theirs(path, ours, theirs)
    parts = []
    for key in _order(base_blocks, our_blocks, their_blocks):
        versions = base_blocks.get(key), our_blocks.get(key), their_blocks.get(key)
        if block := _merged(path, *versions, theirs_is_best):
            parts += [block.blank_lines, block.text]
    conventions = _conventions(ours)
    if conventions == _conventions(base):
        conventions = _conventions(theirs)
    return conventions.byte_order_mark + "".join(parts).replace("\n", conventions.newline)


def _last_keep_is_theirs(path: Path, ours: str, theirs: str) -> bool:
    """Whether they have added a keep, which will then be the merged log's last."""
    their_keep = read_entries(Document(path, theirs)).last_keep
    our_decisions = Document(path, ours).sections[Section.DECISIONS].entries
    return their_keep is not None and all(each.id != their_keep.id for each in our_decisions)


def _conventions(text: str) -> _Conventions:
    first_line, _, _ = text.partition("\n")
    return _Conventions(
        byte_order_mark=_BYTE_ORDER_MARK if text.startswith(_BYTE_ORDER_MARK) else "",
        newline="\r\n" if first_line.endswith("\r") else "\n",
    )


def _normalised(text: str) -> str:
    """The text without a byte order mark, and with a plain line feed at the end of every line."""
    mark, newline = _conventions(text)
    return text.removeprefix(mark).replace(newline, "\n").removesuffix("\n") + "\n"


def _parts(document: Document) -> Iterator[_Part]:
    for kind, section in document.sections.items():
        head = section.head
        if kind is Section.CONTRACT:
            yield _Part(head.start, section.end, kind, _Depth.SECTION)
            continue
        yield _Part(head.start, section.body_start, kind, _Depth.SECTION)
        if kind is Section.STATE:
            for span in head.fields:
                field = labels.field_named(span.label)
                depth = _Depth.TEXT if span.owns_lines else _Depth.ROW
                yield _Part(span.start, span.end, f"{kind} {field or span.label}", depth, field)
        for entry in section.entries:
            name = f"{kind} {entry.id or entry.title}"
            yield _Part(entry.start, entry.end, name, _ENTRY_DEPTHS[entry.style])
        yield _Part(section.end, section.end, "", _Depth.SECTION)


def _blocks(path: Path, text: str) -> _Blocks:
    """The whole text, cut into named blocks."""
    if not text:
        return {}
    document = Document(path, _normalised(text))
    cutter = _BlockCutter(document.lines)
    loose_text_name = ""
    for part in sorted(_parts(document), key=lambda part: (part.start, part.end)):
        cutter.cut_unknown(document.trimmed(part.start), loose_text_name)
        if part.name:
            cutter.cut(document.trimmed(part.end), part.name, part.depth, part.field)
            if part.depth is _Depth.SECTION:
                loose_text_name = f"text in {part.name}"
    cutter.cut_unknown(document.trimmed(len(document.lines)), loose_text_name)
    cutter.cut(len(document.lines), "end", _Depth.SECTION)
    return cutter.blocks


class _BlockCutter:
    """Cuts lines into blocks from the top down, each starting where the last one ended."""

    def __init__(self, lines: list[str]) -> None:
        self.blocks: dict[_Key, _Block] = {}
        self._lines = lines
        self._start = 0
        self._name_counts = Counter[str]()

    def cut(self, end: int, name: str, depth: _Depth, field: Field | None = None) -> None:
        if end <= self._start:
            return
        text_start = self._first_text_line(end)
        blank_lines = "".join(self._lines[self._start : text_start])
        text = "".join(self._lines[text_start:end])
        self._name_counts[name] += 1
        self.blocks[name, self._name_counts[name]] = _Block(depth, blank_lines, text, field)
        self._start = end

    def cut_unknown(self, end: int, name: str) -> None:
        """Cut off text that ktui does not know. If it has a heading, that is its name."""
        text_start = self._first_text_line(end)
        heading = markdown_lines.heading(self._lines[text_start]) if text_start < end else None
        if heading is None:
            self.cut(end, name, _Depth.TEXT)
        elif self._start == 0:
            # The file's title is the same block whatever it says.
            self.cut(end, "", _Depth.SECTION)
        else:
            self.cut(end, f"# {heading.title}", _Depth.SECTION)

    def _first_text_line(self, end: int) -> int:
        numbers = range(self._start, end)
        return next((number for number in numbers if self._lines[number].strip()), end)


def _order(base: _Blocks, ours: _Blocks, theirs: _Blocks) -> Iterator[_Key]:
    """Shared blocks as the side that moved them has them, each followed by what was added there."""
    added: dict[_Key | None, list[tuple[_Depth, _Key]]] = defaultdict(list)
    for side, other in ((ours, theirs), (theirs, ours)):
        last_shared, depth = None, _Depth.ROW
        for key, block in side.items():
            if key in other:
                last_shared, depth = key, _Depth.ROW
            else:
                # What follows an added heading stays under it.
                depth = max(depth, block.depth)
                added[last_shared].append((depth, key))

    def added_after(shared: _Key | None) -> list[_Key]:
        by_depth = sorted(added.get(shared, ()), key=lambda addition: addition[0])
        return [key for _, key in by_depth]

    we_moved = [key for key in ours if key in base] != [key for key in base if key in ours]
    leading_side = ours if we_moved else theirs
    yield from added_after(None)
    for key in leading_side:
        if key in ours and key in theirs:
            yield key
            yield from added_after(key)


def _merged(
    path: Path,
    base: _Block | None,
    ours: _Block | None,
    theirs: _Block | None,
    theirs_is_best: bool,
) -> _Block | None:
    """One block with both sides' changes, or None if it has been deleted."""
    base_text = base.text if base else None
    if ours is None or theirs is None:
        # What one side deleted stays if the other changed it.
        only = ours or theirs
        return only if only and only.text != base_text else None
    if theirs.text in (base_text, ours.text):
        text = ours.text
    elif ours.text == base_text:
        text = theirs.text
    elif ours.field in OF_THE_LAST_KEEP:
        text = theirs.text if theirs_is_best else ours.text
    elif ours.field is Field.NEXT_STEP:
        text = ours.text + theirs.text
    else:
        texts = ((base_text or "").encode(), ours.text.encode(), theirs.text.encode())
        text = merge_lines(Git(path.parent), *texts, OnConflict.MARK).decode()
    we_kept_spacing = base is not None and ours.blank_lines == base.blank_lines
    return replace(theirs if we_kept_spacing else ours, text=text)


def sides(text: str) -> tuple[str, str] | None:
    """Split a text with conflict markers into ours and theirs. None if they do not pair up."""
    ours, theirs = [], []
    within = _BOTH
    for line in markdown_lines.split_lines(text):
        marker = _MARKER.match(line)
        sign = marker["sign"] if marker else ""
        if sign in _NEXT_MARKERS[within]:
            within = sign
            continue
        # A stray `=======` may well underline a heading, but these two can only be markers.
        if sign in (_OURS, _BOTH):
            return None
        if within in (_OURS, _BOTH):
            ours.append(line)
        if within in (_THEIRS, _BOTH):
            theirs.append(line)
    if within != _BOTH:
        return None
    return "".join(ours), "".join(theirs)
