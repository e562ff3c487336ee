"""Giving 64-bit integer divisions their lines back.

Up to sm_90, nvcc splits each into a fast and a slow path and forgets where it came from. Its cost
would then count for whatever line came before, as it does in Nsight Compute.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from ktui.cuda.includes import without_comments
from ktui.model.code import CallChain, CodeRow, SourceLine, opcode_of

_OPERATORS = {"div.s64": "/", "div.u64": "/", "rem.s64": "%", "rem.u64": "%"}
_UPPER_HALF = "-4294967296;"
# Before the slow path: and, setp and bra. After it: the fast path, and a label to join.
_ROWS_BEFORE, _LABELS_AFTER = 3, 2


@dataclass(frozen=True)
class _Division:
    operator: str
    rows: range


def restored_lines(
    ptx: Mapping[int, CodeRow], text_of: Callable[[str], str]
) -> dict[int, CallChain]:
    """Return new chains for the lines of PTX, by their numbers, that belong to such a division.

    A division is placed if the source between its neighbours leaves no doubt. Otherwise it gets no
    line at all.
    """
    numbers, rows = list(ptx), list(ptx.values())
    divisions = list(_divisions(rows))
    within = {index for division in divisions for index in division.rows}
    located = [index for index, row in enumerate(rows) if row.chain and index not in within]
    between: dict[tuple[int, int, str], list[_Division]] = {}
    for division in divisions:
        before = max((each for each in located if each < division.rows.start), default=0)
        after = min((each for each in located if each >= division.rows.stop), default=0)
        between.setdefault((before, after, division.operator), []).append(division)
    restored: dict[int, CallChain] = {}
    for (before, after, operator), group in between.items():
        chains = _dividing_lines(rows[before].chain, rows[after].chain, operator, text_of)
        if len(set(chains)) == 1:
            chains = chains[:1] * len(group)
        elif len(chains) != len(group):
            chains = [()] * len(group)
        for division, chain in zip(group, chains, strict=True):
            restored |= {numbers[index]: chain for index in division.rows}
    return restored


def _divisions(rows: list[CodeRow]) -> Iterator[_Division]:
    for index, row in enumerate(rows):
        operator = _OPERATORS.get(opcode_of(row.text))
        start = index - _ROWS_BEFORE
        if operator is None or row.chain or start < 0 or not rows[start].text.endswith(_UPPER_HALF):
            continue
        if start and opcode_of(rows[start - 1].text) == "or.b64":
            start -= 1  # Both operands are tested.
        labels = (each for each in range(index, len(rows)) if rows[each].text.endswith(":"))
        for count, label in enumerate(labels, 1):
            if count == _LABELS_AFTER:
                yield _Division(operator, range(start, label + 1))
                break


def _dividing_lines(
    before: CallChain, after: CallChain, operator: str, text_of: Callable[[str], str]
) -> list[CallChain]:
    """A chain for each use of the operator between two lines, unless a number follows it."""
    # They are compared in the innermost function that both lie in.
    callers: CallChain = ()
    while len(before) > 1 and len(after) > 1 and before[-1] == after[-1]:
        callers, before, after = (after[-1], *callers), before[:-1], after[:-1]
    if not (before and after) or before[-1].file != after[-1].file:
        return []
    file = after[-1].file
    first, last = sorted((before[-1].line, after[-1].line))
    lines = without_comments(text_of(file), keep_literals=False).split("\n")
    return [
        (SourceLine(file, number), *callers)
        for number, text in enumerate(lines[first - 1 : last], first)
        for _ in re.finditer(rf"{operator}(?!=?\s*[\d.])", text)
    ]
