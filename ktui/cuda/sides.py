"""Keeping a build to its own side's files: a baseline's lie in an export, not the working tree."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from ktui.cuda.build_cache import changed_meanwhile
from ktui.cuda.includes import decoded, read_with_includes
from ktui.language import tr
from ktui.model.gate import Fault, Invalid, Problem
from ktui.model.imports import content_hash
from ktui.model.job import Program


def own_path(program: Program, path: str) -> str:
    """A path from the root where the side has that file or folder, and else an absolute one."""
    absolute = Path(os.path.normpath(Path(program.origin, path)))
    # An export may itself lie inside the working tree, so it is tried first.
    for top in (program.root, program.origin):
        if absolute.is_relative_to(top) and Path(program.root, absolute.relative_to(top)).exists():
            return str(absolute.relative_to(top))
    return str(absolute)


def own_flag(program: Program, flag: str) -> str:
    """The flag, with any path in it turned into the side's own."""
    if flag.startswith(("-I", "-L")):
        return flag[:2] + own_path(program, flag[2:])
    is_file = not flag.startswith("-") and Path(program.origin, flag).is_file()
    return own_path(program, flag) if is_file else flag


def read_sources(program: Program, paths: Iterable[str], folders: Sequence[str]) -> dict[str, str]:
    """The text of these files and their includes. Raises unless it is what the run has hashed."""
    root = Path(program.root)
    found = read_with_includes(
        paths,
        folders,
        lambda path: (root / path).is_file(),
        lambda path: (root / path).read_bytes(),
    )
    texts = {path: decoded(content) for path, content in found.items()}
    for path, text in texts.items():
        if program.frozen.get(path, text) != text:
            raise changed_meanwhile(path)
    return texts


def require_own_inputs(program: Program, inputs: Iterable[Path]) -> None:
    """Refuse a build that read the working tree's version of a file that the side has otherwise.

    A baseline built from the working tree's header would be the candidate over again.
    """
    root = Path(program.root)
    for path in inputs:
        if path.is_relative_to(program.origin) and not path.is_relative_to(root):
            own = root / path.relative_to(program.origin)
            if own.is_file() and content_hash(own.read_bytes()) != content_hash(path.read_bytes()):
                raise from_working_tree(program, str(own.relative_to(root)))


def from_working_tree(program: Program, path: str) -> Invalid:
    """The error for a side that took `path` from the working tree."""
    message = tr(
        "it takes {path} from the working tree, not from its own revision. Name that file by a "
        "path from the kernel's own file.",
        path=path,
    )
    return Invalid(Problem(Fault.SETUP, message, file=program.file))
