"""A kernel as a few valid lines: its loops, loads, arithmetic, barriers and stores."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from ktui.source.anatomy.actions import Action, ActionKind, Space, flatten, is_matrix_product
from ktui.source.anatomy.syntax import Function, Shape, Statement, distinct

_Opened = tuple[Function, Sequence[Action]]

_LINES_WANTED = 36
# How many neighbouring statements of one kind are shown, from the fullest skeleton to the barest.
_RUN_LIMITS = (8, 4, 2, 1)
_MOVES_ALWAYS_SHOWN = 4
_KERNELS_SHOWN = 3
_NAMES_SHOWN = 6
_FIRST_PARAMETERS = 3
# A called function is shown if it has more actions than this, or in the barest skeleton than that.
_SMALL_CALLEE = 3
_LARGE_CALLEE = 12
_ELEMENT = re.compile(r"\.[xyzw]\b|\[[^\]]*\]")
_MERE_CAST = re.compile(r"(\w+) = \1;?")
_INDENT = "    "


def kernel_skeleton(kernels: Sequence[_Opened]) -> str:
    """The fullest skeleton that is short enough. Each try leaves more of the arithmetic out."""
    main_kernel, _ = kernels[0]
    lines: list[str] = []
    for run_limit in _RUN_LIMITS:
        lines = _Writer(main_kernel.is_python, run_limit).functions(kernels[:_KERNELS_SHOWN])
        if len(lines) <= _LINES_WANTED:
            break
    return "\n".join(lines).strip()


def fragment(loop: Action) -> str:
    """The skeleton of one loop."""
    return "\n".join(_Writer(loop.function.is_python, _RUN_LIMITS[0]).compound(loop))


def host_skeleton(function: Function) -> str:
    """The skeleton of code that launches no kernel of its own: its loops and its calls."""
    return kernel_skeleton([(function, _host_actions(function, function.body))])


def _host_actions(function: Function, body: Iterable[Statement]) -> tuple[Action, ...]:
    actions = []
    for statement in body:
        computes = statement.calls or re.search("[-+*/@]|^return", statement.text)
        action = Action(
            statement,
            function,
            ActionKind.COMPUTE if computes else ActionKind.SETUP,
            within=(),
            body=_host_actions(function, statement.body),
            otherwise=_host_actions(function, statement.otherwise),
        )
        actions.append(action)
    return tuple(actions)


@dataclass(frozen=True)
class _Writer:
    """Writes lines of one language, at one level of detail."""

    is_python: bool
    run_limit: int

    def functions(self, kernels: Sequence[_Opened]) -> list[str]:
        """The kernels, and then the functions in which they do much of their work."""
        lines: list[str] = []
        shown: set[Function] = set()
        pending = list(kernels)
        for function, actions in pending:
            if function in shown or function.is_python != self.is_python:
                continue
            shown.add(function)
            lines += [*self._wrap(_signature(function, actions), self._block(actions)), ""]
            for action in _without_callees(actions):
                if action.callee and self._is_worth_opening(action):
                    pending.append((action.callee, action.body))
        return lines

    def _is_worth_opening(self, call: Action) -> bool:
        inner = call.inner
        moves_data = any(each.moves or is_matrix_product(each.statement) for each in inner)
        size_limit = _LARGE_CALLEE if self.run_limit == _RUN_LIMITS[-1] else _SMALL_CALLEE
        return moves_data and len(inner) > size_limit and any(each.is_loop for each in inner)

    def _wrap(self, header: str, body: list[str]) -> list[str]:
        if self.is_python:
            return [f"{header}:", *_indented(body or ["..."])]
        return [f"{header} {{", *_indented(body), "}"]

    def _block(self, actions: Sequence[Action]) -> list[str]:
        lines: list[str] = []
        kept = [each for each in actions if each.statement.body or _is_shown(each)]
        for kind, run in groupby(kept, lambda each: None if each.statement.body else each.kind):
            if kind is None:
                lines += (line for each in run for line in self.compound(each))
            else:
                lines += self._run(kind, _without_repeats(run))
        return lines

    def _run(self, kind: ActionKind, run: list[Action]) -> list[str]:
        """Neighbours of one kind. Matrix products always stay; of the rest, the first and last."""
        limit = self.run_limit
        if kind is not ActionKind.COMPUTE:
            limit = max(limit, _MOVES_ALWAYS_SHOWN)
        leading = limit // 2
        trailing = limit - leading
        ends = [*run[:leading], *run[-trailing:]]

        def stays(action: Action) -> bool:
            return action in ends or is_matrix_product(action.statement)

        lines: list[str] = []
        for is_kept, group in groupby(run, stays):
            actions = list(group)
            if is_kept or len(actions) == 1:
                lines += (each.statement.brief.rstrip() for each in actions)
            else:
                lines.append(self._ellipsis(actions))
        return lines

    def _ellipsis(self, actions: list[Action]) -> str:
        """One line in place of several, naming what they set."""
        names = distinct(name for action in actions for name in action.statement.targets)
        listing = ", ".join(names[:_NAMES_SHOWN])
        if len(names) > _NAMES_SHOWN:
            listing += ", ..."
        if not self.is_python:
            return f"// ... {listing}".rstrip()
        return f"...  # {listing}" if listing else "..."

    def compound(self, action: Action) -> list[str]:
        """A loop, a branch or a lambda. Nothing, if nothing inside it is shown."""
        header = action.statement.brief
        body, otherwise = self._block(action.body), self._block(action.otherwise)
        if not body and not otherwise:
            return []
        if action.statement.shape is Shape.BLOCK:
            return [f"{header} {{", *_indented(body), "};"] if header else body
        if body == otherwise:
            return body  # The arms differ only in masks or indices.
        if self.is_python:
            lines = self._wrap(header, body)
            return [*lines, *self._wrap("else", otherwise)] if otherwise else lines
        if otherwise:
            return [f"{header} {{", *_indented(body), "} else {", *_indented(otherwise), "}"]
        if _needs_braces(action, body):
            return self._wrap(header, body)
        return [header, *_indented(body)]


def _indented(lines: list[str]) -> list[str]:
    return [_INDENT + line for line in lines]


def _needs_braces(action: Action, body: list[str]) -> bool:
    """One statement needs none in C++, and nor does a loop that is the whole of another."""
    if body[0].startswith(("//", "auto ")):
        return True
    is_nest = action.is_loop and len(action.body) == 1 and action.body[0].is_loop
    return len(body) > 1 and not is_nest


def _signature(function: Function, actions: Sequence[Action]) -> str:
    shown = _parameters_shown(function, actions)
    has_more = len(shown) < len(function.parameters)
    if function.is_python:
        keyword, rest = "def", "*_"
    else:
        keyword, rest = "void", "..."
        shown = [f"auto {name}" for name in shown]
    if has_more:
        shown.append(rest)
    return f"{keyword} {function.name}({', '.join(shown)})"


def _parameters_shown(function: Function, actions: Sequence[Action]) -> list[str]:
    """A kernel's arrays. Of a device function, the first parameters, which its calls show."""
    names = [each.name for each in function.parameters]
    moves = [move for action in flatten(actions) for move in action.moves]
    touched = {move.source.name for move in moves} | {move.target.name for move in moves}
    arrays = [name for name in names if name in touched]
    is_called = any(each.within for each in actions)
    if is_called or not arrays:
        return names[:_FIRST_PARAMETERS]
    return arrays[:_NAMES_SHOWN]


def _without_callees(actions: Iterable[Action]) -> Iterator[Action]:
    """The actions of one function, without those of the functions that it calls."""
    for action in actions:
        yield action
        if action.callee is None:
            yield from _without_callees((*action.body, *action.otherwise))


def _without_repeats(run: Iterable[Action]) -> list[Action]:
    """The first of the statements that differ only in their element, as `v.x` and `v.y` do."""
    first: dict[Action | str, Action] = {}
    for action in run:
        likeness = action if action.callee else _ELEMENT.sub("", action.statement.brief)
        first.setdefault(likeness, action)
    return list(first.values())


def _is_shown(action: Action) -> bool:
    if action.declares:
        return action.declares.space is Space.SHARED and bool(action.statement.extents)
    brief = action.statement.brief
    return action.is_work and bool(brief) and not _MERE_CAST.fullmatch(brief)
