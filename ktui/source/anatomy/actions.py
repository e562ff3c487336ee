"""What each statement of a kernel does, with the device functions that it calls opened up."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from ktui.source.anatomy.call_graph import CallGraph
from ktui.source.anatomy.syntax import (
    Access,
    CallExpression,
    Function,
    FunctionKind,
    Shape,
    Statement,
    names_in,
)


class Space(StrEnum):
    GLOBAL = "global"
    SHARED = "shared"
    REGISTERS = "registers"


class ActionKind(StrEnum):
    SETUP = "setup"
    LOAD = "load"
    COMPUTE = "compute"
    STORE = "store"
    BARRIER = "barrier"
    CALL = "call"
    CONTROL = "control"


@dataclass(frozen=True)
class Storage:
    space: Space
    name: str


@dataclass(frozen=True)
class Transfer:
    source: Storage
    target: Storage


@dataclass(frozen=True, eq=False)
class Action:
    statement: Statement
    function: Function
    role: ActionKind
    within: tuple[Statement, ...]
    """The loops, branches and calls around it, outermost first."""
    moves: tuple[Transfer, ...] = ()
    declares: Storage | None = None
    callee: Function | None = None
    body: tuple["Action", ...] = ()
    otherwise: tuple["Action", ...] = ()

    @property
    def loops(self) -> tuple[Statement, ...]:
        return tuple(each for each in self.within if each.shape is Shape.LOOP)

    @property
    def is_loop(self) -> bool:
        return self.statement.shape is Shape.LOOP

    @property
    def inner(self) -> list["Action"]:
        return list(flatten((*self.body, *self.otherwise)))

    def reads(self, space: Space) -> list[Storage]:
        return [each.source for each in self.moves if each.source.space is space]

    def writes(self, space: Space) -> list[Storage]:
        return [each.target for each in self.moves if each.target.space is space]


_BARRIER = re.compile(
    r"__sync(?:threads|warp)|debug_barrier|__threadfence|cp_async_(?:wait|fence)|__pipeline_(?:w|c)"
    r"|warpgroup_(?:wait|arrive|commit)|cluster_sync|\b(?:sync|wait|arrive\w*|producer_(?:acq|com)\w+"
    r"|consumer_(?:wait|release))$|\bbar\.|mbarrier\.(?:arr|try)|(?:commit|wait)_(?:group|all)"
    r"|barrier_arrive|wgmma\.fence"
)
_COPY = re.compile(r"copy(?:_if|_aligned)?|axpby")
_COPY_BACKWARDS = re.compile(r"(?i)\w*(?:memcpy_async|cp_?async\w*)|(?:load|store)_matrix_sync")
_MATRIX = re.compile(r"\b(?:gemm\w*|mma_sync|dot(?:_scaled)?)$|\bw?g?mma\.(?:sync|mma_async|sp)")
_TENSOR_SPACES = (
    (re.compile(r"make_smem_ptr"), Space.SHARED),
    (re.compile(r"make_gmem_ptr|get_tma_tensor"), Space.GLOBAL),
    (re.compile(r"(?:make|partition)_fragment|make_tensor(?:_like|<)"), Space.REGISTERS),
)
# CuTe's convention: gA, sA and rA, and tXgA for a thread's part of gA.
_CUTE_NAME = re.compile(r"(?:t[A-Za-z]{1,3}?)?([gsr])([A-Z]\w*)")
_CUTE_SPACES = {"g": Space.GLOBAL, "s": Space.SHARED, "r": Space.REGISTERS}
_AS_NUMBER = re.compile(r"__cvta_generic|_cast<uint64_t>|\w*smem_(?:desc|ptr_to_uint)\w*\(")
_CALL_DEPTH = 4
_CALLS_OPENED = 200


def flatten(steps: Iterable[Action]) -> Iterator[Action]:
    for step in steps:
        yield step
        yield from flatten((*step.body, *step.otherwise))


def operation(call: CallExpression) -> str:
    """A call's name, or the instructions of inline assembly."""
    return call.arguments[0] if call.name == "asm" else call.name


def is_matrix_product(statement: Statement) -> bool:
    return any(_MATRIX.search(operation(call)) for call in statement.calls)


def _variables(argument: str) -> tuple[str, ...]:
    return names_in(re.sub(r"\w+_cast<[^()]*>", "", argument))


def _is_address(statement: Statement, access: Access) -> bool:
    name = "".join(access.roots[:1])
    return "_cast<" not in statement.text and bool(re.search(rf"[(,] ?&{name}\[", statement.text))


def read_steps(program: CallGraph, kernel: Function) -> tuple[Action, ...]:
    places = {
        each.name: Storage(Space.GLOBAL, each.name)
        for each in kernel.parameters
        if re.search(r"\*|Accessor|CUtensorMap", each.type) or (kernel.is_python and not each.type)
    }
    return _Reader(program, kernel, places, set(), (kernel,)).read(kernel.body, ())


@dataclass
class _Reader:
    """Follows one function, knowing where each name points and which ones hold loaded data."""

    program: CallGraph
    function: Function
    places: dict[str, Storage]
    data: set[str]
    stack: tuple[Function, ...]
    opened: list[Function] = field(default_factory=list)
    pools: set[Storage] = field(default_factory=set)
    """Dynamic shared memory, of which each pointer into it is a buffer of its own."""
    origins: dict[str, Storage] = field(default_factory=dict)
    """The global array that a register holds an unchanged piece of."""

    def read(self, body: Iterable[Statement], within: tuple[Statement, ...]) -> tuple[Action, ...]:
        return tuple(self._step(each, within) for each in body)

    def _step(self, statement: Statement, within: tuple[Statement, ...]) -> Action:
        if statement.shape not in (Shape.SIMPLE, Shape.RETURN):
            body = self.read(statement.body, (*within, statement))
            otherwise = self.read(statement.otherwise, (*within, statement))
            return Action(
                statement, self.function, ActionKind.CONTROL, within, body=body, otherwise=otherwise
            )
        declares = self._declare(statement)
        moves = () if declares or self._alias(statement) else tuple(self._moves(statement))
        callee, body = self._open(statement, within)
        role = self._role(statement, moves, body)
        if role in (ActionKind.LOAD, ActionKind.COMPUTE, ActionKind.CALL):
            self.data.update(statement.targets, (each.target.name for each in moves))
        self.data.update(x.target.name for each in flatten(body) for x in each.moves)
        self._remember(statement, role, moves)
        return Action(statement, self.function, role, within, moves, declares, callee, body)

    def _remember(
        self, statement: Statement, role: ActionKind, moves: tuple[Transfer, ...]
    ) -> None:
        if role is ActionKind.COMPUTE:
            self.origins.pop(statement.target, None)
        elif role is ActionKind.LOAD:
            loads = (each for each in moves if each.source.space is Space.GLOBAL)
            self.origins.update((x.target.name, x.source) for x in loads)

    def _staged(self, source: Storage, target: Storage) -> Transfer:
        """A copy to shared memory by way of a register counts as one from global memory."""
        is_relay = source.space is Space.REGISTERS and target.space is Space.SHARED
        return Transfer(self.origins.get(source.name, source) if is_relay else source, target)

    def _declare(self, statement: Statement) -> Storage | None:
        space = next((x for sign, x in _TENSOR_SPACES if sign.search(statement.value)), None)
        name = statement.target
        if re.search(r"(?i)barrier|\buint64_t\b", statement.declared):
            return None
        if "__shared__" in statement.declared and statement.extents == ("",):
            self.pools.add(Storage(Space.SHARED, name))
        is_pointer = statement.declared.endswith("*") and not statement.extents
        if "__shared__" in statement.declared or (
            is_pointer and self._place(statement.roots) in self.pools
        ):
            space = Space.SHARED
        elif statement.extents or "fragment<" in statement.declared:
            space = Space.REGISTERS
        elif space is Space.GLOBAL:
            name = (self._place(statement.roots) or Storage(space, name.removeprefix("m"))).name
        if space is None or not statement.declared or "sizeof" in statement.value:
            return None
        if "make_fragment_" in statement.value and (view := self._place(statement.roots)):
            # Hopper's operands stay in shared memory: such a fragment only describes them.
            is_operand = view.space is Space.SHARED and self.program.search(
                r"\bSM(?:90|100)_\w+_SS"
            )
            if is_operand:
                self.places[name] = view
                return None
        self.places[statement.target] = Storage(space, name)
        return self.places[statement.target]

    def _alias(self, statement: Statement) -> bool:
        """Note a pointer or a view, which moves nothing."""
        if self.function.is_python:
            is_view = statement.operator == "=" and not statement.accesses
        else:
            is_element = statement.accesses and "&" not in statement.value + statement.declared
            is_view = bool(re.search(r"[*&]|Tensor|auto", statement.declared)) and not is_element
            # An address as an integer, or a descriptor of it, for inline assembly.
            is_view |= bool(_AS_NUMBER.search(statement.value))
            is_view = is_view and not re.match(r"size|shape|\w+\.size|__ld", statement.value)
        if statement.declared and len(statement.targets) > 1:
            return self._unpack(statement)
        # A CuTe slice, `tensor(_, 0)`, looks like a call.
        sliced = re.findall(r"^(\w+)\(", statement.value) * (not self.function.is_python)
        place = self._place((*sliced, *statement.roots)) if is_view else None
        if place is None and "Tensor" in statement.declared:
            convention = _CUTE_NAME.fullmatch(statement.target)
            place = Storage(_CUTE_SPACES[convention[1]], convention[0]) if convention else None
        if place and statement.target:
            self.places[statement.target] = place
        elif self.function.is_python and statement.operator == "=":
            self.places.pop(statement.target, None)
        return place is not None

    def _unpack(self, statement: Statement) -> bool:
        """`auto [tAgA, tAsA] = ...`: each name is a view of the argument in its space."""
        given = [self.places[name] for name in statement.roots if name in self.places]
        for name in statement.targets:
            if convention := _CUTE_NAME.fullmatch(name):
                space = _CUTE_SPACES[convention[1]]
                self.places.update((name, each) for each in given if each.space is space)
        return bool(given)

    def _place(self, names: Iterable[str]) -> Storage | None:
        return next((self.places[name] for name in names if name in self.places), None)

    def _moves(self, statement: Statement) -> Iterator[Transfer]:
        own = Storage(Space.REGISTERS, statement.target)
        for call in statement.calls:
            callee = self.program.callee(self.function, call)
            given = [at for x in call.arguments if (at := self._place(_variables(x)))]
            if len(given) >= 2 and _COPY.fullmatch(call.short_name):
                yield self._staged(given[-2], given[-1])
                if call.short_name == "axpby":
                    yield Transfer(given[-1], given[-2])
                return
            is_copy = _COPY_BACKWARDS.fullmatch(call.short_name) or "cp.async" in operation(call)
            if len(given) >= 2 and is_copy:
                yield Transfer(given[1], given[0])
                return
            if stored := self._stored_by_macro(call):
                yield Transfer((*given, own)[0], stored)
                return
            if given and not self.function.is_python and call.short_name.startswith("atomic"):
                yield Transfer(own, given[0])
                return
            if (_MATRIX.search(operation(call)) and not callee) or re.match(r"__ld\w+$", call.name):
                end = next((x for x in given[::-1] if x.space is Space.REGISTERS), own)
                yield from (Transfer(x, end) for x in given if x.space is not Space.REGISTERS)
        found = [
            (each, place)
            for each in statement.accesses
            # Taking an element's address reads nothing.
            if (place := self._pointer(each.roots)) and not _is_address(statement, each)
        ]
        target = next((place for access, place in found if access.is_write), own)
        is_advanced = re.match(r"\w+ [-+]?= ", statement.text) and statement.target in self.places
        if is_advanced and not statement.accesses and not self.function.is_python:
            return
        if not self.function.is_python and re.match(r"\w+\(.*\) [-+*]?= ", statement.text):
            target = self.places.get(statement.target, own)
        sources = [x for access, x in found if not access.is_write and x.space != Space.REGISTERS]
        if statement.operator not in ("", "=") and target.space is not Space.REGISTERS:
            sources.append(target)
        yield from (Transfer(each, target) for each in dict.fromkeys(sources))
        if target.space is not Space.REGISTERS and set(sources) <= {target}:
            held = [x for x in names_in(statement.value) if x in self.data and x != target.name]
            yield self._staged(Storage(Space.REGISTERS, held[0] if held else ""), target)

    def _stored_by_macro(self, call: CallExpression) -> Storage | None:
        if self.function.is_python or not re.fullmatch(r"[A-Z_\d]+", call.name):
            return None
        found = self.program.search(rf"#\s*define {call.name}\([^)]*\) +(\w+)\[.*\] *= ")
        return self._place(match[1] for _, match in found)

    def _pointer(self, roots: tuple[str, ...]) -> Storage | None:
        unknown = Storage(Space.GLOBAL, roots[0] if roots else "")
        return self._place(roots) or (unknown if self.function.is_python else None)

    def _open(
        self, statement: Statement, within: tuple[Statement, ...]
    ) -> tuple[Function | None, tuple[Action, ...]]:
        for call in statement.calls:
            callee = self.program.callee(self.function, call)
            if callee is None or callee in self.stack or len(self.stack) > _CALL_DEPTH:
                continue
            if len(self.opened) > _CALLS_OPENED or (
                callee.is_python and callee.side is FunctionKind.HOST
            ):
                continue
            self.opened.append(callee)
            names = (each.name for each in callee.parameters)
            given = {**dict(zip(names, call.arguments, strict=False)), **call.keywords}
            places = {x: at for x in given if (at := self._place(_variables(given[x])[:2]))}
            data = {x for x in given if self.data.intersection(names_in(given[x]))}
            inner = _Reader(self.program, callee, places, data, (*self.stack, callee), self.opened)
            return callee, inner.read(callee.body, (*within, statement))
        return None, ()

    def _role(
        self, statement: Statement, moves: tuple[Transfer, ...], body: tuple[Action, ...]
    ) -> ActionKind:
        inner = {each.role for each in flatten(body)} - {ActionKind.SETUP, ActionKind.CONTROL}
        if any(each.target.space is Space.GLOBAL for each in moves):
            return ActionKind.STORE
        if is_matrix_product(statement):
            return ActionKind.COMPUTE
        if any(_BARRIER.search(operation(call)) for call in statement.calls):
            return ActionKind.BARRIER
        is_update = statement.operator not in ("", "=")
        if moves and not is_update:
            is_spill = all(each.source.space is Space.REGISTERS for each in moves)
            is_mixed = any(each.source == each.target for each in moves) or (
                statement.target in self.data.intersection(names_in(statement.value))
                and not self.function.is_python
            )
            return (
                ActionKind.COMPUTE
                if is_mixed
                else ActionKind.STORE
                if is_spill
                else ActionKind.LOAD
            )
        if inner:
            return ActionKind.CALL
        is_pointer = statement.target in self.places and not statement.accesses
        if re.search(r"\.(?:dtype|shape|element_ty)$", statement.value):
            return ActionKind.SETUP
        uses_data = self.data.intersection(
            names_in(statement.value if is_pointer else statement.text)
        )
        is_view = is_pointer and bool(statement.declared or self.function.is_python)
        return ActionKind.COMPUTE if moves or (uses_data and not is_view) else ActionKind.SETUP
