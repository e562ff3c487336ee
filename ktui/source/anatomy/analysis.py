"""A kernel's anatomy, read from its source."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

from ktui.errors import InputError
from ktui.language import tr
from ktui.source.anatomy import find_arithmetic, find_memory, find_schedule
from ktui.source.anatomy.actions import ActionKind, Space, is_matrix_product
from ktui.source.anatomy.body import spans, weight
from ktui.source.anatomy.call_graph import CallGraph, read_program
from ktui.source.anatomy.found_techniques import FoundTechnique, finding
from ktui.source.anatomy.skeleton import host_skeleton, kernel_skeleton
from ktui.source.anatomy.survey import Survey
from ktui.techniques.technique import Catalogue

_DETECTORS = (*find_arithmetic.DETECTORS, *find_memory.DETECTORS, *find_schedule.DETECTORS)
_CUTE = r"\b(?:make_tensor|local_tile|make_tiled_mma|TiledMMA|partition_[SD])\b"


class Dialect(StrEnum):
    TRITON = "Triton"
    CUDA = "CUDA"
    CUTE = "CuTe"
    TORCH = "PyTorch"
    C = "C/C++"


@dataclass(frozen=True)
class Anatomy:
    language: Dialect
    skeleton: str
    skeleton_language: str
    findings: tuple[FoundTechnique, ...]
    """One for each technique."""
    program: CallGraph
    kernels: tuple[Survey, ...]
    """The one with the most work first. Plain torch code has none."""


def read_anatomy(
    sources: Mapping[str, str], entry_file: str, function: str, catalogue: Catalogue
) -> Anatomy:
    """Read what `function` reaches in `sources`. Raises InputError if it is missing or broken."""
    try:
        return _read(read_program(sources, entry_file, function), catalogue)
    except RecursionError:
        raise InputError(tr("{path} is nested too deeply to read.", path=entry_file)) from None


def _read(program: CallGraph, catalogue: Catalogue) -> Anatomy:
    kernels = [Survey(program, each) for each in program.kernels]
    if not kernels:
        _refuse_foreign_language(program)
    kernels.sort(key=lambda each: -weight(each.all))
    findings: dict[str, FoundTechnique] = {}
    for each in (x for kernel in kernels for detect in _DETECTORS for x in detect(kernel)):
        if each.technique in catalogue.techniques:
            findings.setdefault(each.technique, each)
    for each in _signs(program, catalogue):
        if known := findings.get(each.technique):
            findings[each.technique] = replace(known, facts={**each.facts, **known.facts})
        elif not any(_refutes(kernel, each.technique) for kernel in kernels[:1]):
            findings[each.technique] = _with_uses(each, kernels[0]) if kernels else each
    is_python = (kernels[0].kernel if kernels else program.entry).is_python
    if is_python:
        dialect = Dialect.TRITON if kernels else Dialect.TORCH
    elif kernels or program.entry.span.file.endswith((".cu", ".cuh")):
        dialect = Dialect.CUTE if program.search(_CUTE) else Dialect.CUDA
    else:
        dialect = Dialect.C
    bodies = [(each.kernel, each.steps) for each in kernels]
    return Anatomy(
        language=dialect,
        skeleton=kernel_skeleton(bodies) if kernels else host_skeleton(program.entry),
        skeleton_language="python" if is_python else "cpp",
        findings=tuple(findings.values()),
        program=program,
        kernels=tuple(kernels),
    )


def _refuse_foreign_language(program: CallGraph) -> None:
    """Such code would pass for plain torch, and all that is said of it would be wrong."""
    for function in program.functions:
        if function.foreign_language:
            raise InputError(
                tr(
                    "{path}:{line}: {name} is written in {language}, which ktui cannot explain. "
                    "It reads Triton, PyTorch, CUDA and CuTe C++.",
                    path=function.span.file,
                    line=function.span.first,
                    name=function.name,
                    language=function.foreign_language,
                )
            )


def _signs(program: CallGraph, catalogue: Catalogue) -> Iterator[FoundTechnique]:
    for technique in catalogue.techniques.values():
        if found := [each for sign in technique.signs for each in program.search(sign)]:
            text = re.sub(r"""\s*[(<][\s"]*$|\s+(?=\s)""", "", found[0][1][0])
            yield finding(technique.id, (span for span, _ in found), sign=text)


def _with_uses(found: FoundTechnique, kernel: Survey) -> FoundTechnique:
    """A sign is often in a type or a wrapper. The kernel's own lines show it at work."""
    steps = kernel.all if not kernel.kernel.is_python else []
    match found.technique:
        case "async-copy" | "tma":
            steps = [x for x in steps if x.reads(Space.GLOBAL) and x.writes(Space.SHARED)]
        case "ldmatrix":
            steps = [x for x in steps if x.reads(Space.SHARED) and x.role is ActionKind.LOAD]
        case "split-barriers":
            waits = kernel.matching(r"mbarrier\.|\b(?:arrive|wait)\w*\(", steps)
            steps = [
                x for x in waits if x.role is ActionKind.BARRIER and "group" not in x.statement.text
            ]
        case "wgmma":
            steps = [x for x in steps if is_matrix_product(x.statement)]
        case _:
            return found
    lines = {line for each in spans(steps) if each.file == found.file for line in each.lines}
    return replace(found, lines=tuple(sorted({*found.lines, *lines})))


def _refutes(kernel: Survey, technique: str) -> bool:
    """Whether the structure shows that a sign stands for something else here."""
    match technique:
        case "smem-staging" | "smem-padding":
            return any(each.writes(Space.SHARED) for each in kernel.all)
        case "tensor-cores":
            return bool(kernel.program.search(r"\bUniversalFMA\b"))
        case "pipeline-depth":
            return not any(each.is_loop for each in kernel.all)
        case "exp2":
            return not kernel.program.search(find_arithmetic.LOG2_E)
        case "block-size":
            return True  # A name that no launch of the kernel is given.
        case "fewer-barriers":
            return not any(each.writes(Space.SHARED) for each in kernel.all)
    return False
