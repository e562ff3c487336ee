"""A technique found in the source."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ktui.source.anatomy.syntax import Span

Fact = str | int | tuple[str, ...]
"""Source text, a number, a flag, or several pieces of source text."""


@dataclass(frozen=True)
class FoundTechnique:
    technique: str
    file: str
    lines: tuple[int, ...]
    facts: Mapping[str, Fact] = field(default_factory=dict)
    """Names and constants from the source, for a lesson to quote."""


def finding(technique: str, spans: Iterable[Span], **facts: object) -> FoundTechnique:
    """A finding in the file of the first span. Facts that are unknown or empty are left out."""
    spans = list(spans)
    lines = {line for each in spans if each.file == spans[0].file for line in each.lines}
    known = {name: x for name, x in facts.items() if x and isinstance(x, str | int | tuple)}
    return FoundTechnique(technique, spans[0].file, tuple(sorted(lines)), known)
