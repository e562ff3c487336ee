"""A kernel's data flow, drawn in text: a column for each kind of memory, a row for each move."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rich.cells import cell_len

from ktui.documents.markup import Markup
from ktui.lessons.wording import say
from ktui.source.anatomy.actions import Action, Space, Storage, Transfer
from ktui.source.anatomy.survey import Survey
from ktui.source.anatomy.syntax import Function, names_in, walk

_SHORTEST_ARROW = 5


@dataclass(frozen=True)
class _Row:
    cells: dict[Space, str]
    is_outward: bool = False
    """Towards global memory, which is on the left."""


def moves_of(steps: list[Action]) -> list[Transfer]:
    """Each move once. A register that only relays a copy to shared memory is left out."""
    moves = list(dict.fromkeys(move for step in steps for move in step.moves))
    staged = {each.source for each in moves if each.target.space is Space.SHARED}
    return [
        each
        for each in moves
        if each.source.space is not each.target.space or each.source.space is Space.GLOBAL
        if each.source != each.target
        if not (each.source in staged and each.target.space is Space.REGISTERS and _is_input(each))
    ]


def _is_input(move: Transfer) -> bool:
    return move.source.space is Space.GLOBAL


def _rows(steps: list[Action]) -> Iterator[_Row]:
    order = list(Space)
    unnamed = Storage(Space.REGISTERS, "")
    # Even a plain copy within global memory goes through a register.
    hops = (
        hop
        for x in moves_of(steps)
        for hop in (
            (Transfer(x.source, unnamed), Transfer(unnamed, x.target))
            if x.source.space is x.target.space
            else (x,)
        )
    )
    moves = sorted(dict.fromkeys(hops), key=lambda each: order.index(each.source.space))
    while moves:
        first = moves.pop(0)
        chain: list[Storage] = [first.source, first.target]
        onward = [
            x for x in moves if x.source == first.target and x.target.space is Space.REGISTERS
        ]
        if onward and _is_input(first) and first.target.space is Space.SHARED:
            moves.remove(onward[0])
            chain.append(onward[0].target)
        is_outward = order.index(chain[0].space) > order.index(chain[1].space)
        yield _Row({each.space: each.name or say("diagram.value") for each in chain}, is_outward)


def space_name(kernel: Survey, space: Space) -> Markup:
    """Triton and Blackwell keep some values on chip elsewhere than in registers."""
    if space is Space.REGISTERS and kernel.kernel.is_python:
        return say("space.chip")
    if space is Space.REGISTERS and kernel.program.search(r"\btcgen05\.mma|\bSM100_MMA"):
        return say("space.tensor")
    return say(f"space.{space}")


def data_flow(kernel: Survey) -> str:
    phases = {"": list(_rows(kernel.all))}
    if kernel.main_loop:
        # A producer has a loop of its own, which feeds the main one.
        beside = [each for each in kernel.roles[1] if each.loops] if kernel.roles else []
        looping = [*beside, *kernel.in_loop]
        # Filling a pipeline before the loop is the same move as in it.
        repeated = [
            x for x in moves_of(looping) if Space.SHARED in (x.source.space, x.target.space)
        ]
        before = [x for x in kernel.before_loop if not set(x.moves) <= set(repeated)]
        carried = [_Row({Space.REGISTERS: f"↻ {', '.join(kernel.carried)}"})] * bool(kernel.carried)
        phases = {
            say("diagram.before"): list(_rows([x for x in before if x not in looping])),
            say("diagram.loop"): [*_rows(looping), *carried],
            say("diagram.after"): list(_rows(kernel.after_loop)),
        }
    rows = [row for each in phases.values() for row in each]
    titles = {each: space_name(kernel, each) for each in Space}
    widths = {
        space: max(map(cell_len, (titles[space], *names))) + 2
        for space in Space
        if (names := [x.cells[space] + " " * _SHORTEST_ARROW for x in rows if space in x.cells])
    }
    margin = max(cell_len(each) + 2 * bool(each) for each in phases)
    lines = [" " * margin + "".join(_padded(titles[x], widths[x]) for x in widths)]
    for label, own in phases.items():
        lines += (
            _padded("" if at else label, margin) + _drawn(row, widths) for at, row in enumerate(own)
        )
    return "\n".join(line.rstrip() for line in lines) if rows else ""


def _padded(name: str, width: int) -> str:
    return name + " " * (width - cell_len(name))


def _drawn(row: _Row, widths: dict[Space, int]) -> str:
    line, start = "", 0
    for space, width in widths.items():
        if space in row.cells:
            shaft = "─" * (start - cell_len(line) - 3)
            arrow = f" ◀{shaft} " if row.is_outward else f" {shaft}▶ "
            line += (arrow if line else " " * start) + row.cells[space]
        start += width
    return line


def host_flow(function: Function) -> str:
    """For code without a kernel of its own: what each value is computed from."""
    known = {each.name for each in function.parameters}
    rows = []
    for statement in walk(function.body):
        is_empty = re.search(r"\bempty|\.shape\b", statement.value)
        inputs = [name for name in names_in(statement.value) if name in known and not is_empty]
        if inputs and (
            target := statement.target or "return" * statement.text.startswith("return")
        ):
            rows.append((", ".join(inputs), target))
            known.update(statement.targets)
    width = max((cell_len(inputs) for inputs, _ in rows), default=0)
    return "\n".join(f"{a} {'─' * (width - cell_len(a) + 2)}▶ {b}" for a, b in dict.fromkeys(rows))
