"""A digest of what an edit does, whatever its formatting, comments and local names.

Each side of a file is read as statements, grouped by function, and the digest covers the statements
that differ. Digests are stored, so a change to what is hashed orphans the stored ones.
"""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from ktui.source.fingerprints.labels import align, carry_over, digest, label_locals
from ktui.source.fingerprints.statements import CanonicalStatement, Functions, Labels
from ktui.source.python_module import InvalidPython

_C_SUFFIXES = {".c", ".cc", ".cpp", ".cu", ".cuh", ".cxx", ".h", ".hip", ".hpp", ".hxx", ".inl"}


def fingerprint(changes: Mapping[str, tuple[str, str]]) -> str | None:
    """The digest of an edit, given each path's text before and after it ("" for an absent file).

    None if nothing changes but formatting, comments, docstrings and local names.
    """
    found = []
    for path, (before, after) in sorted(changes.items()):
        old, new = _read_both(path, before, after)
        for function in sorted(old.keys() | new.keys()):
            if difference := _difference(old.get(function, []), new.get(function, [])):
                found.append([path, function, difference])
    return digest(found) if found else None


def _read_both(path: str, *texts: str) -> list[Functions]:
    """Read both sides in the same way, lest every line differ: as words, if either is broken."""
    # Imported here, as start-up with no edit to fingerprint should not wait for the readers.
    from ktui.source.fingerprints.c import CReader
    from ktui.source.fingerprints.python import PythonReader

    sides = [re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")) for text in texts]
    suffix = PurePosixPath(path).suffix.lower()
    try:
        if suffix == ".py":
            return [PythonReader(text).functions for text in sides]
        if suffix in _C_SUFFIXES:
            return [CReader(text).functions for text in sides]
    except (InvalidPython, SyntaxError, ValueError, RecursionError):
        pass
    return [_as_words(text) for text in sides]


def _as_words(text: str) -> Functions:
    lines = (line.split() for line in text.split("\n"))
    return {"": [CanonicalStatement(words) for words in lines if words]}


def _difference(old: list[CanonicalStatement], new: list[CanonicalStatement]) -> list[str]:
    """A line for each statement that an edit removes from a function, or adds to it."""
    old_labels = label_locals(old)
    new_labels = carry_over(old, new, old_labels)
    before = [each.spell(old_labels) for each in old]
    after = [each.spell(new_labels) for each in new]
    kept = dict(align(before, after))
    removed = sorted(set(range(len(old))) - set(kept))
    added = sorted(set(range(len(new))) - set(kept.values()))
    lines = []
    for index in removed:
        place = _place(old[index], old_labels)
        twins = [old[earlier] for earlier in range(index) if before[earlier] == before[index]]
        rank = sum(_place(twin, old_labels) == place for twin in twins)
        lines.append(f"- {place} {rank} {before[index]}")
    lines.sort()
    # A statement that replaces nothing says little by its text alone: where it lands matters.
    replaces_nothing = {before[index] for index in removed} <= {after[index] for index in added}
    for index in added:
        anchor = _anchor(new[index], new[:index]) if replaces_nothing else ""
        lines.append(f"+ {_place(new[index], new_labels)} {anchor} {after[index]}")
    return lines


def _place(statement: CanonicalStatement, labels: Labels) -> str:
    """The header of the block that a statement is in."""
    return statement.parent.spell(labels) if statement.parent else ""


def _anchor(statement: CanonicalStatement, earlier: list[CanonicalStatement]) -> int:
    """How many statements that bear on this one come before it."""
    if used := set(statement.locals):
        return sum(not used.isdisjoint(each.sets) for each in earlier)
    # A barrier names no local. It is placed among the stores and calls of its block.
    block = [each for each in earlier if statement.parent and each.parent is statement.parent]
    return sum(bool(each.locals) and not each.sets for each in block)
