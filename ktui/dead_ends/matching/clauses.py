"""Which words of a sentence say what is done, which say why, and which name what goes away."""

from collections.abc import Sequence
from dataclasses import dataclass

from ktui.dead_ends.matching.lexicon import Hit
from ktui.techniques.tokens import BREAK, is_chinese

_REACH_WORDS = 6


@dataclass(frozen=True)
class Clauses:
    """Positions of words, by the part that they play."""

    purpose: frozenset[int]
    replaced: frozenset[int]
    removed: frozenset[int]


def find_clauses(keys: Sequence[str], hits: Sequence[Hit]) -> Clauses:
    marks: dict[str, list[Hit]] = {}
    for hit in hits:
        marks.setdefault(hit.label, []).append(hit)

    def starts(*labels: str) -> set[int]:
        return {hit.start for label in labels for hit in marks.get(label, ())}

    breaks = {index for index, key in enumerate(keys) if key == BREAK} | {len(keys)}
    means = breaks | starts("@means")
    stops = means | starts("@because", "@then", "@into", "@instead")

    def until(start: int, ends: set[int]) -> range:
        return range(start, min(end for end in ends if end >= start))

    def since(end: int) -> range:
        return range(max((each + 1 for each in breaks if each < end), default=0), end)

    purpose: set[int] = set()
    replaced: set[int] = set()
    removed: set[int] = set()
    for hit in marks.get("@because", ()):
        if hit.start > 0:
            purpose.update(until(hit.end, means))
    # "Hide the latency by prefetching" gives its purpose first.
    for hit in marks.get("@aim", ()):
        clause = until(hit.start, means)
        if len(clause) < len(keys) - keys.count(BREAK):
            purpose.update(clause)
    for hit in marks.get("@instead", ()):
        replaced.update(_within_reach(keys, until(hit.end, stops)))
    for hit in marks.get("@replace", ()):
        replaced.update(until(hit.end, means | starts("@into", "@for")))
    for hit in marks.get("@from", ()):
        clause = until(hit.end, breaks | starts("@into", "@becomes"))
        if clause.stop not in breaks and ("@change" in marks or "@becomes" in marks):
            replaced.update(clause)
    for hit in marks.get("@becomes", ()):
        if replaced.isdisjoint(before := since(hit.start)):
            replaced.update(before)
    for hit in marks.get("@without", ()):
        after = _within_reach(keys, until(hit.end, stops))
        # Chinese and terse notes put the verb last: "把 padding 去掉", "padding off".
        removed.update(since(hit.start) if hit.end in breaks else after)
    return Clauses(frozenset(purpose), frozenset(replaced), frozenset(removed))


def _within_reach(keys: Sequence[str], clause: range) -> range:
    words = 0.0
    for index in clause:
        words += 0.5 if is_chinese(keys[index]) else 1
        if words > _REACH_WORDS:
            return range(clause.start, index)
    return clause
