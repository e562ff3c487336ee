"""What an attempt changed, in a few lines. A rewrite is never pasted."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from textwrap import dedent

_SHOWN_LINES = 14
_GAP = "  ..."


@dataclass(frozen=True)
class SourceChange:
    """`excerpt` is a diff of the source or, if that is too long, of its skeleton; or empty."""

    files: tuple[str, ...]
    added: int
    removed: int
    excerpt: str
    is_of_skeleton: bool
    commit: str | None


def read_change(
    patch: str, commit: str | None = None, skeletons: Callable[[], list[str]] | None = None
) -> SourceChange | None:
    """`skeletons` gives the skeleton before and after, and is called only for a large patch."""
    files, in_header = [], False
    lines: list[str] = []
    for line in patch.split("\n"):
        if line.startswith("diff --git "):
            files.append(line.rpartition(" b/")[2])
        in_header = line.startswith("diff --git ") or (in_header and not line.startswith("@@"))
        if not in_header and line[:1] in ("+", "-"):
            lines.append(line)
        elif not line.startswith("\\"):
            lines.append(_GAP)
    if not files:
        return None
    added, removed = (sum(line[0] == sign for line in lines) for sign in "+-")
    excerpt = _excerpt(lines)
    outline = ""
    if not excerpt and skeletons:
        before, after = (each.splitlines() for each in skeletons())
        changed = list(difflib.unified_diff(before, after, n=0, lineterm=""))[2:]
        outline = _excerpt([_GAP if line[0] == "@" else line for line in changed])
    return SourceChange(tuple(files), added, removed, excerpt or outline, bool(outline), commit)


def _excerpt(lines: list[str]) -> str:
    """Each run of changed lines, with a gap where the source has other lines between."""
    filled = (line.rstrip() for line in lines if line[1:].strip())
    runs = [list(run) for is_gap, run in groupby(filled, _GAP.__eq__) if not is_gap]
    if sum(map(len, runs)) > _SHOWN_LINES:
        return ""
    return f"\n{_GAP}\n".join(map(_dedented, runs))


def _dedented(run: list[str]) -> str:
    code = dedent("\n".join(line[1:] for line in run)).split("\n")
    return "\n".join(f"{line[0]} {rest}" for line, rest in zip(run, code, strict=True))
