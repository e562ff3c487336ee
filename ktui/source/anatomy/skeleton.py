"""A kernel as a few valid lines: its loops, loads, arithmetic, barriers and stores."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from ktui.source.anatomy.actions import Action, ActionKind, Space, flatten, is_matrix_product
from ktui.source.anatomy.syntax import Function, Shape, Statement

_LINES_WANTED = 36
_KERNELS_SHOWN = 3
_LANE = re.compile(r"\.[xyzw]\b|\[[^\]]*\]")
_INDENT = "    "


def kernel_skeleton(kernels: Sequence[tuple[Function, Sequence[Action]]]) -> str:
    """The fullest skeleton that is short enough. Each try leaves more of the arithmetic out."""
    lines: list[str] = []
    for run_limit in (8, 4, 2, 1):
        lines = []
        shown: set[Function] = set()
        pending = list(kernels[:_KERNELS_SHOWN])
        for function, steps in pending:
            if function not in shown and function.is_python == kernels[0][0].is_python:
                shown.add(function)
                lines += [*_function(function, steps, run_limit), ""]
                opened = [each for each in _own(steps) if _is_worth_opening(each, run_limit)]
                pending += ((each.callee, each.body) for each in opened if each.callee)
        if len(lines) <= _LINES_WANTED:
            break
    return "\n".join(lines).strip()


def fragment(step: Action) -> str:
    """The skeleton of one loop."""
    return "\n".join(_compound(step, step.function.is_python, run_limit=8))


def host_skeleton(function: Function) -> str:
    """For code that launches no kernel of its own: its loops and its calls."""

    def as_steps(body: Iterable[Statement]) -> tuple[Action, ...]:
        return tuple(
            Action(
                each,
                function,
                ActionKind.COMPUTE
                if each.calls or re.search("[-+*/@]|^return", each.text)
                else ActionKind.SETUP,
                within=(),
                body=as_steps(each.body),
                otherwise=as_steps(each.otherwise),
            )
            for each in body
        )

    return kernel_skeleton([(function, as_steps(function.body))])


def _own(steps: Iterable[Action]) -> Iterator[Action]:
    """The steps of one function, without those of the functions that it calls."""
    for step in steps:
        yield step
        if step.callee is None:
            yield from _own((*step.body, *step.otherwise))


def _is_worth_opening(step: Action, run_limit: int) -> bool:
    inner = step.inner if step.callee else []
    moves_data = any(each.moves or is_matrix_product(each.statement) for each in inner)
    is_large = len(inner) > (3 if run_limit > 1 else 12)
    return moves_data and is_large and any(each.is_loop for each in inner)


def _function(function: Function, steps: Sequence[Action], run_limit: int) -> list[str]:
    body = _block(steps, function.is_python, run_limit)
    touched = {
        place.name
        for step in flatten(steps)
        for move in step.moves
        for place in (move.source, move.target)
    }
    names = [each.name for each in function.parameters]
    # A device function's first parameters, which are those that its calls show.
    is_called = any(each.within for each in steps)
    shown = [each for each in names if each in touched and not is_called][:6] or names[:3]
    rest = len(shown) < len(names)
    if function.is_python:
        return _wrap(f"def {function.name}({', '.join(shown + ['*_'] * rest)})", body, True)
    parameters = ", ".join([f"auto {each}" for each in shown] + ["..."] * rest)
    return _wrap(f"void {function.name}({parameters})", body, False)


def _wrap(header: str, body: list[str], is_python: bool) -> list[str]:
    inner = [_INDENT + line for line in body or ["..."] * is_python]
    return [f"{header}:", *inner] if is_python else [f"{header} {{", *inner, "}"]


def _block(steps: Sequence[Action], is_python: bool, run_limit: int) -> list[str]:
    lines: list[str] = []
    kept = [each for each in steps if each.statement.body or _is_shown(each)]
    for role, run in groupby(kept, lambda each: None if each.statement.body else each.role):
        if role is None:
            lines += (line for each in run for line in _compound(each, is_python, run_limit))
        else:
            lines += _run(list(run), is_python, run_limit)
    return lines


def _is_shown(step: Action) -> bool:
    if step.declares:
        return step.declares.space is Space.SHARED and bool(step.statement.extents)
    is_cast = re.fullmatch(r"(\w+) = \1;?", step.statement.brief)
    return (
        step.role not in (ActionKind.SETUP, ActionKind.CONTROL)
        and bool(step.statement.brief)
        and not is_cast
    )


def _run(run: list[Action], is_python: bool, limit: int) -> list[str]:
    """Neighbours of one role. Matrix products always stay; of the rest, the first and the last."""
    alike: dict[object, Action] = {}
    for step in run:
        alike.setdefault(step if step.callee else _LANE.sub("", step.statement.brief), step)
    unique = list(alike.values())
    if run[0].role is not ActionKind.COMPUTE:
        limit = max(limit, 4)
    edges = [*unique[: limit // 2], *unique[-((limit + 1) // 2) :]]
    mark = "#" if is_python else "//"
    lines: list[str] = []
    for is_kept, part in groupby(unique, lambda x: x in edges or is_matrix_product(x.statement)):
        steps = list(part)
        if is_kept or len(steps) == 1:
            lines += (each.statement.brief for each in steps)
        else:
            names = list(dict.fromkeys(name for x in steps for name in x.statement.targets))
            listing = ", ".join(names[:6] + ["..."] * (len(names) > 6))
            lines.append(f"...  {mark} {listing}" if is_python else f"{mark} ... {listing}")
    return [line.removesuffix("  # ").rstrip() for line in lines]


def _compound(step: Action, is_python: bool, run_limit: int) -> list[str]:
    statement = step.statement
    body = _block(step.body, is_python, run_limit)
    otherwise = _block(step.otherwise, is_python, run_limit)
    if not body and not otherwise:
        return []
    if statement.shape is Shape.BLOCK:
        return [*_wrap(statement.brief, body, False)[:-1], "};"] if statement.brief else body
    if body == otherwise:
        return body  # The arms differ only in masks or indices.
    lines = _wrap(statement.brief, body, is_python)
    if otherwise:
        last = _wrap("else", otherwise, is_python)
        return [*lines, *last] if is_python else [*lines[:-1], f"}} {last[0]}", *last[1:]]
    is_single = len(step.body) == 1 and not step.body[0].statement.otherwise
    if not is_python and not body[0].startswith(("//", "auto ")) and (len(body) == 1 or is_single):
        is_one_statement = len(body) == 1 or (step.body[0].is_loop and step.is_loop)
        return [statement.brief, *lines[1:-1]] if is_one_statement else lines
    return lines
