"""From a memory file's outline to its entries."""

import re
import unicodedata
from collections.abc import Iterator
from typing import TypedDict

from ktui.memory import labels
from ktui.memory.document import Document
from ktui.memory.labels import Field
from ktui.memory.spans import EntrySpan
from ktui.model.ids import ids_in, short
from ktui.model.markdown import unescape
from ktui.model.memory import (
    Bottleneck,
    Decision,
    Direction,
    Entry,
    Heading,
    Hypothesis,
    Memory,
    Section,
)

_COMMENT = re.compile(r"^ *<!--(?:(?!<!--).)*?-->[ \t]*\n?", re.DOTALL | re.MULTILINE)
_TABLE_ROW = re.compile(r"^.*\|.*\n?", re.MULTILINE)


class _Common(TypedDict):
    id: str
    title: str
    line: int
    fields: tuple[tuple[str, str], ...]
    notes: str


class _Written:
    """One entry's fields, by their meaning."""

    def __init__(self, document: Document, span: EntrySpan, body: int = 0) -> None:
        fields = tuple([(each.label, unescape(each.value)) for each in span.fields])
        self._values = {labels.field_named(label): value for label, value in reversed(fields)}
        loose, start = [], body or (span.name.end if span.name else span.start + 1)
        for each in span.fields:
            loose += document.lines[start : each.start]
            start = each.end
        notes = _COMMENT.sub("", _joined(loose + document.lines[start : span.end])).strip()
        self.common = _Common(
            id=span.id, title=unescape(span.title), line=span.start + 1, fields=fields, notes=notes
        )

    def text(self, name: Field) -> str:
        return self._values.get(name, "")

    def ids(self, name: Field) -> tuple[str, ...]:
        return ids_in(self.text(name)) if name in self._values else ()

    def id(self, name: Field) -> str | None:
        return next(iter(self.ids(name)), None)

    def names(self, name: Field) -> tuple[str, ...]:
        return tuple(re.findall(r"[\w.-]+", self.text(name)))

    def commit(self, name: Field) -> str | None:
        found = re.search(r"\b[0-9a-f]{7,64}\b", self.text(name))
        return found[0] if found else None

    def number(self, name: Field) -> float | None:
        found = re.search(r"\d+(?:[.,]\d+)?", unicodedata.normalize("NFKC", self.text(name)))
        return float(found[0].replace(",", ".")) if found else None


def _joined(lines: list[str]) -> str:
    return "".join(lines).replace("\r\n", "\n").strip("\n")


def read_entries(document: Document) -> Memory:
    sections = document.sections

    def written(section: Section) -> Iterator[_Written]:
        return (_Written(document, span) for span in sections[section].entries)

    state = _Written(document, sections[Section.STATE].head, sections[Section.STATE].body)
    in_state = list(written(Section.STATE))
    return Memory(
        language=document.language,
        headings={section: _heading(document, section) for section in Section},
        state=Entry(**state.common),
        next_step=state.text(Field.NEXT_STEP),
        hypotheses=tuple(_hypothesis(e) for e in in_state if e.common["id"].startswith("H")),
        state_notes=tuple(Entry(**e.common) for e in in_state if e.common["id"][:1] != "H"),
        bottlenecks=tuple(map(_bottleneck, written(Section.BOTTLENECKS))),
        decisions=tuple(_decisions(written(Section.DECISIONS))),
        directions=tuple(map(_direction, written(Section.ABANDONED))),
    )


def _heading(document: Document, section: Section) -> Heading:
    span = document.sections[section]
    if section is Section.CONTRACT:
        text = _joined(document.lines[span.body : span.end])
    else:
        ends = [span.head.end, *(entry.end for entry in span.entries)]
        starts = [*(entry.start for entry in span.entries), span.end]
        between = (document.lines[end:start] for end, start in zip(ends, starts, strict=True))
        after = _TABLE_ROW.sub("", "".join(line for lines in between for line in lines))
        text = _COMMENT.sub("", _joined([*document.lines[span.body : span.head.end], after]))
    return Heading(span.head.title, span.head.start + 1, text.strip("\n"))


def _hypothesis(entry: _Written) -> Hypothesis:
    return Hypothesis(
        **entry.common,
        bottleneck=entry.id(Field.BOTTLENECK),
        evidence=entry.ids(Field.EVIDENCE),
        expected_percent=entry.number(Field.EXPECTED),
        baseline_commit=entry.commit(Field.BASELINE),
        retries=entry.ids(Field.RETRIES),
        differs_from=entry.ids(Field.DIFFERS_FROM),
        retry_because=entry.text(Field.RETRY_BECAUSE),
        techniques=entry.names(Field.TECHNIQUES),
    )


def _bottleneck(entry: _Written) -> Bottleneck:
    return Bottleneck(
        **entry.common,
        resolved=labels.says(entry.text(Field.STATE), labels.RESOLVED),
        evidence=entry.ids(Field.EVIDENCE),
    )


def _decisions(entries: Iterator[_Written]) -> Iterator[Decision]:
    """After a merge two decisions may be `D2`. A mention without the tag means the one above."""
    above: dict[str, str] = {}
    for entry in entries:
        yield (decision := _decision(entry, above))
        above[decision.id] = above[short(decision.id)] = decision.id


def _decision(entry: _Written, above: dict[str, str]) -> Decision:
    voids = entry.id(Field.VOIDS)
    return Decision(
        **entry.common,
        outcome=labels.outcome_named(entry.text(Field.OUTCOME)),
        run=entry.id(Field.RUN),
        hypothesis=entry.id(Field.HYPOTHESIS),
        bottleneck=entry.id(Field.BOTTLENECK),
        expected_percent=entry.number(Field.EXPECTED),
        baseline_commit=entry.commit(Field.BASELINE),
        reason=entry.text(Field.REASON),
        result=entry.text(Field.RESULT),
        against_recommendation=labels.says(entry.text(Field.OVERRIDE), labels.YES),
        retries=entry.ids(Field.RETRIES),
        voids=voids and above.get(voids, voids),
    )


def _direction(entry: _Written) -> Direction:
    return Direction(
        **entry.common,
        outcome=labels.outcome_named(entry.text(Field.OUTCOME)),
        reason=entry.text(Field.REASON),
        figures=entry.text(Field.FIGURES),
        reconsider_if=entry.text(Field.RECONSIDER_IF),
        decision=entry.id(Field.DECISION),
        run=entry.id(Field.RUN),
        patch=entry.text(Field.PATCH) or None,
        techniques=entry.names(Field.TECHNIQUES),
        test=entry.text(Field.TEST),
        fingerprint=entry.text(Field.FINGERPRINT),
    )
