"""Headings that give one outcome to everything under them, such as "Rejected ideas"."""

import re

from ktui.dead_ends.logs.filler import names_something
from ktui.dead_ends.logs.statuses import fold, outcomes_of, without_statuses
from ktui.model.memory import Outcome

_SECTION_NUMBER = re.compile(r"^[\d.]+ ")
_IN_BRACKETS = re.compile(r"\(.*?\)")
_WORKED = re.compile(r"\b(?:worked|works|wins|successful)\b|有效|成功")
# "Changes that improved latency (applied)" names something, and is still about several.
_ABOUT_SEVERAL = re.compile(r"(?:changes|ideas|things|optimi[sz]ations|experiments) that\b")
_LISTS_SYMPTOMS = re.compile(r"\W*(?:regressions?|failures?|timeout|crashes)\W*")


def group_outcome(title: str) -> Outcome | None:
    """The outcome of everything under this heading, or None if it is no such heading."""
    folded = _SECTION_NUMBER.sub("", fold(title))
    outside_brackets = _IN_BRACKETS.sub("", folded)
    has_subject = names_something(_WORKED.sub("", outside_brackets))
    if has_subject and not _ABOUT_SEVERAL.match(outside_brackets):
        return None
    if _LISTS_SYMPTOMS.fullmatch(outside_brackets):
        return None
    outcomes = outcomes_of(outside_brackets) or outcomes_of(folded)
    if _WORKED.search(without_statuses(outside_brackets)):
        outcomes.add(Outcome.KEEP)
    return outcomes.pop() if len(outcomes) == 1 else None
