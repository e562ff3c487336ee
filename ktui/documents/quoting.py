"""The few words and lines of source that show a technique."""

import re
from itertools import groupby
from textwrap import dedent

from ktui.source.anatomy.found_techniques import FoundTechnique

_EXCERPT_LINES, _CLUES_SHOWN = 6, 4
# Facts that say enough alone, the most telling first. The others are mostly variables' names.
_TELLING = ("sizes", "setting", "atom", "buffer", "tiles", "type", "statement", "products", "sign")


def spans(lines: tuple[int, ...]) -> list[list[int]]:
    """Line numbers, in runs without a gap."""
    groups = groupby(enumerate(lines), lambda pair: pair[1] - pair[0])
    return [[line for _, line in group] for _, group in groups]


def clues(finding: FoundTechnique) -> list[str]:
    """What a reader can look for at the finding's lines."""
    telling = [finding.facts[name] for name in _TELLING if name in finding.facts]
    pieces = (
        piece
        for fact in telling[:1] or finding.facts.values()
        for piece in (fact if isinstance(fact, tuple) else (fact,))
        if isinstance(piece, str)
    )
    # A sign is what a pattern matched, which can end inside a template's arguments.
    whole = list(dict.fromkeys(re.sub(r"(?<=\w)<[^>]*$", "", piece) for piece in pieces))
    return ([each for each in whole if not each.isidentifier()] or whole)[:_CLUES_SHOWN]


def excerpt(source: str, finding: FoundTechnique, gap: str) -> str:
    """Its first lines, with `gap` between those that are no neighbours."""
    lines = re.split(r"\r\n?|\n", source)
    runs = (
        dedent("\n".join(lines[number - 1].rstrip() for number in span))
        for span in spans(finding.lines[:_EXCERPT_LINES])
    )
    return f"\n{gap}\n".join(runs)
