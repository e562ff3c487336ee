"""Explaining each concept where a reader first meets it, at the reader's level."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ktui.language import current_language
from ktui.lessons.passages import Lesson, Passage, Prose
from ktui.lessons.study_progress import Background
from ktui.lessons.wording import fill, read_table, say

_ADDRESS = re.compile(r"\]\([^)]*\)")


def explained(lessons: Iterable[Lesson], background: Background) -> Iterator[Lesson]:
    """The lessons, which are in the order of reading, with a note after each first use."""
    pending = {
        name: concept for name, concept in read_table("concepts").items() if background in concept
    }

    def notes(markdown: str) -> Iterator[str]:
        words = _ADDRESS.sub("]", markdown)
        found = [
            (match.start(), name)
            for name, concept in pending.items()
            if (match := re.search(concept["sign"][current_language().value], words, re.ASCII))
        ]
        concepts = [pending.pop(name) for _, name in sorted(found)]
        texts = [fill(each[background]) for each in concepts]
        for concept, text in zip(concepts, texts, strict=True):
            yield say("concept.note", name=fill(concept["name"]), text=text)
        # An explanation can be a first use too.
        for text in texts:
            yield from notes(text)

    for lesson in lessons:
        blocks: list[Passage] = []
        for block in lesson.blocks:
            blocks.append(block)
            prose = block.markdown if isinstance(block, Prose) and not block.is_index else ""
            if new := list(notes(prose)):
                blocks.append(Prose("\n>\n".join(f"> {each}" for each in new)))
        yield replace(lesson, blocks=tuple(blocks))
