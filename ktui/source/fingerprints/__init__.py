"""A digest of what an edit does, whatever its formatting, comments and local names.

Each side of a file is read as statements, grouped by function, and the digest covers the statements
that differ. A local is known by how it is first set: its name is free, and its position moves with
every unrelated edit. Digests are stored, so a change to what is hashed orphans the stored ones.
"""

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from itertools import count
from pathlib import PurePosixPath

from ktui.source.fingerprints.c import CReader
from ktui.source.fingerprints.python import PythonReader
from ktui.source.fingerprints.statements import CanonicalStatement, Functions, Labels, Local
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
    return _digest(found) if found else None


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _read_both(path: str, *texts: str) -> list[Functions]:
    """Both sides are read in the same way, or every line would differ."""
    sides = [re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")) for text in texts]
    suffix = PurePosixPath(path).suffix.lower()
    try:
        if suffix == ".py":
            return [PythonReader(text).functions for text in sides]
        if suffix in _C_SUFFIXES:
            return [CReader(text).functions for text in sides]
    except (InvalidPython, SyntaxError, ValueError, RecursionError):
        pass
    lines = ([line.split() for line in text.split("\n")] for text in sides)
    return [{"": [CanonicalStatement(words) for words in side if words]} for side in lines]


def _difference(old: list[CanonicalStatement], new: list[CanonicalStatement]) -> list[str]:
    old_labels = _describe(old)
    new_labels = _carry_over(old, new, old_labels)
    before = [each.spell(old_labels) for each in old]
    after = [each.spell(new_labels) for each in new]
    kept = _align(before, after)
    removed = sorted(set(range(len(old))) - {i for i, _ in kept})
    added = sorted(set(range(len(new))) - {j for _, j in kept})
    # A statement that replaces nothing says little by its text alone: where it lands matters.
    anchored = {before[i] for i in removed} <= {after[j] for j in added}
    lines = []
    for i in removed:
        place = _place(old[i], old_labels)
        twins = [k for k in range(i) if before[k] == before[i]]
        rank = sum(_place(old[k], old_labels) == place for k in twins)
        lines.append(f"- {place} {rank} {before[i]}")
    lines.sort()
    for j in added:
        anchor = _anchor(new[j], new[:j]) if anchored else ""
        lines.append(f"+ {_place(new[j], new_labels)} {anchor} {after[j]}")
    return lines


def _align(before: list[str], after: list[str]) -> list[tuple[int, int]]:
    blocks = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    return [(i + step, j + step) for i, j, size in blocks for step in range(size)]


def _place(statement: CanonicalStatement, labels: Labels) -> str:
    return statement.parent.spell(labels) if statement.parent else ""


def _anchor(statement: CanonicalStatement, earlier: list[CanonicalStatement]) -> int:
    """How many statements that bear on this one come before it."""
    if used := set(statement.locals):
        return sum(not used.isdisjoint(each.sets) for each in earlier)
    # A barrier names no local. It is placed among the stores and calls of its block.
    block = [each for each in earlier if statement.parent and each.parent is statement.parent]
    return sum(bool(each.locals) and not each.sets for each in block)


def _describe(statements: list[CanonicalStatement]) -> dict[Local, str]:
    """Label each local by the statement that first sets it and the parameters that feed that."""
    uses = Counter(local for each in statements for local in each.locals)
    parameters = {each: f"${each.position}" for each in uses if each.position is not None}
    sources = {each: {label} for each, label in parameters.items()}
    kinds = dict(parameters)
    for statement in statements:
        fed_by = {source for each in statement.locals for source in sources.get(each, ())}
        for slot, local in enumerate(statement.locals):
            if local not in kinds:
                sources[local] = fed_by
                # An unused twin must not shift the rank of one that matters.
                kind = [statement.spell(parameters), slot, sorted(fed_by), uses[local] > 1]
                kinds[local] = f"${_digest(kind)}"
    ranks: defaultdict[str, Iterator[int]] = defaultdict(count)
    return {local: f"{kind}#{next(ranks[kind])}" for local, kind in kinds.items()}


def _carry_over(
    old: list[CanonicalStatement], new: list[CanonicalStatement], labels: Labels
) -> Labels:
    """Labels for the locals after the edit. One that was there before keeps the label it had."""
    own = _describe(new)
    kinds = [Counter(label.split("#")[0] for label in side.values()) for side in (labels, own)]
    counts = {sum(each.position is not None for each in side) for side in (labels, own)}
    carried = {}
    if len(counts) == 1:  # Otherwise the parameters have shifted, and all labels with them.
        for local, label in own.items():
            kind = label.split("#")[0]
            if kinds[0][kind] == kinds[1][kind]:
                carried[local] = label
    # A local whose definition was edited is recognised by the statements that use it.
    taken = set(carried.values())
    known = {local: label for local, label in labels.items() if label in taken}
    votes: Counter[tuple[Local, Local]] = Counter()
    for i, j in _align([each.spell(known) for each in old], [each.spell(carried) for each in new]):
        votes.update(zip(old[i].locals, new[j].locals, strict=False))
    for (was, local), _ in votes.most_common():
        if local not in carried and labels[was] not in taken:
            carried[local] = labels[was]
            taken.add(labels[was])
    fresh = (local for local in own if local not in carried)
    return carried | {local: f"$new{rank}" for rank, local in enumerate(fresh)}
