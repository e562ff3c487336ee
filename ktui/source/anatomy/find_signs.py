"""Techniques that show by a sign in the text, as the catalogue lists them."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ktui.source.anatomy.actions import Action, ActionKind, Space, is_matrix_product
from ktui.source.anatomy.body import spans
from ktui.source.anatomy.call_graph import CallGraph
from ktui.source.anatomy.find_softmax import LOG2_E
from ktui.source.anatomy.found_techniques import FoundTechnique, found_at
from ktui.source.anatomy.survey import Survey
from ktui.techniques.technique import Catalogue

# The bracket that a sign ends on, and all but one of several spaces.
_NOT_QUOTED = re.compile(r"""\s*[(<][\s"]*$|\s+(?=\s)""")


def signed_techniques(program: CallGraph, catalogue: Catalogue) -> Iterator[FoundTechnique]:
    """Find each technique of which the code that the entry reaches has a sign."""
    for technique in catalogue.techniques.values():
        matches = [each for sign in technique.signs for each in program.search(sign)]
        if matches:
            _, first = matches[0]
            sign = _NOT_QUOTED.sub("", first[0])
            yield found_at(technique.id, (span for span, _ in matches), sign=sign)


def is_refuted(technique: str, kernel: Survey) -> bool:
    """Whether the kernel's structure shows that a sign stands for something else here."""
    writes_shared = any(each.writes(Space.SHARED) for each in kernel.all)
    match technique:
        case "smem-staging" | "smem-padding":
            return writes_shared  # The detectors have seen these writes, and found neither.
        case "tensor-cores":
            return bool(kernel.call_graph.search(r"\bUniversalFMA\b"))
        case "pipeline-depth":
            return not kernel.loops
        case "exp2":
            return not kernel.call_graph.search(LOG2_E)
        case "block-size":
            return True  # A name that no launch of the kernel is given.
        case "fewer-barriers":
            return not writes_shared
    return False


def with_uses(found: FoundTechnique, kernel: Survey) -> FoundTechnique:
    """Add the lines of a C++ kernel that show a technique at work.

    The sign itself is often in a type or a wrapper.
    """
    if kernel.kernel.is_python:
        return found
    lines = set(found.lines)
    for span in spans(each for each in kernel.all if _uses(each, found.technique)):
        if span.file == found.file:
            lines.update(span.lines)
    return replace(found, lines=tuple(sorted(lines)))


def _uses(action: Action, technique: str) -> bool:
    match technique:
        case "async-copy" | "tma":
            return bool(action.reads(Space.GLOBAL) and action.writes(Space.SHARED))
        case "ldmatrix":
            return action.kind is ActionKind.LOAD and bool(action.reads(Space.SHARED))
        case "split-barriers":
            text = action.statement.text
            arrives_or_waits = bool(re.search(r"mbarrier\.|\b(?:arrive|wait)\w*\(", text))
            return action.kind is ActionKind.BARRIER and arrives_or_waits and "group" not in text
        case "wgmma":
            return is_matrix_product(action.statement)
    return False
