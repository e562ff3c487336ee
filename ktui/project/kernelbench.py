"""A KernelBench problem at other sizes, which are plain assignments at the top of its file."""

import ast
from collections.abc import Iterator, Mapping

from ktui.project.imports import parse_python
from ktui.project.overrides import Overrides, Size

NAMES = frozenset({"Model", "get_inputs", "get_init_inputs"})


def _assignments(module: ast.Module) -> Iterator[tuple[ast.Assign | ast.AnnAssign, list[str]]]:
    for statement in module.body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
            yield statement, [name.id for name in names if isinstance(name.ctx, ast.Store)]


def size_names(problem: ast.Module) -> list[str]:
    """The names that the problem assigns at its top level."""
    return list(dict.fromkeys(name for _, names in _assignments(problem) for name in names))


def resized(text: str, problem: ast.Module, sizes: Mapping[str, Size]) -> str:
    """`text` with each size set again wherever one of the problem's own statements sets it.

    So sizes that derive from it follow, as do a candidate's copies of those statements. No line
    is added, so errors keep their line numbers.
    """
    module = parse_python(text)
    if module is None:
        return text
    known = {ast.dump(statement) for statement, _ in _assignments(problem)}
    lines = text.encode().split(b"\n")
    for statement, names in reversed(list(_assignments(module))):
        if ast.dump(statement) in known:
            values = ((name, _like(statement, sizes[name])) for name in names if name in sizes)
            addition = "".join(f"; {name} = {value!r}" for name, value in values).encode()
            row, end = (statement.end_lineno or 0) - 1, statement.end_col_offset
            lines[row] = lines[row][:end] + addition + lines[row][end:]
    return b"\n".join(lines).decode()


def _like(statement: ast.Assign | ast.AnnAssign, size: Size) -> object:
    return list(size) if isinstance(size, tuple) and isinstance(statement.value, ast.List) else size


def spec_names(overrides: Overrides) -> dict[str, object]:
    """The names of a ktui spec that stand for these overrides."""
    names: dict[str, object] = {}
    if overrides.dtype:
        names["DTYPE"] = overrides.dtype
    if overrides.tolerance is not None:
        names["TOLERANCE"] = {"rtol": overrides.tolerance, "atol": overrides.tolerance}
    if overrides.own_inputs:
        names["DRAWS"] = []
    return names
