"""What a kernel's parameters are given: by defaults, launches, autotuning and heuristics."""

import ast
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from ktui.source.lint.host import Given, Host
from ktui.source.lint.symbols import calculate
from ktui.source.python_module import PythonModule, arguments, defaults, grid_of, parameters

BLOCK_NAME = re.compile(r"(?i:block|tile|blk)|^B[A-Z]$")
PADDED_NAME = re.compile(r"(?i)rounded|padded|round_up|^pad_|pow2")

_ALLOCATOR = re.compile(r"(new_)?(empty|zeros|full)(_like)?")
_CONFIGURATIONS = 512
_Expressions = dict[str, ast.expr]


@dataclass(frozen=True)
class Configuration:
    """One way in which the kernel is compiled."""

    given: Mapping[str, Given]

    @cached_property
    def values(self) -> dict[str, object]:
        """Each parameter's integer or dtype, or None where that is unknown."""
        return {name: given.value for name, given in self.given.items()}


@dataclass(frozen=True)
class Launches:
    """What the file's launches, autotuning and heuristics say about one kernel's sizes."""

    are_seen: bool
    may_count_blocks: bool
    """False where every grid is made of sizes as they stand, such as (batch * heads,)."""
    configurations: tuple[Configuration, ...]
    ragged: frozenset[str]
    """Parameters by which the host divides a size, rounding up."""
    whole: frozenset[str]
    """Parameters that the host takes, or checks, to divide a size."""
    roomy: frozenset[str]
    """Tensors that the host allocates with a size that it has rounded up."""
    programs: Mapping[int, int]
    """The most programs on each axis of the grid, where that is known."""

    def given(self, name: str) -> set[Given]:
        """All that a parameter is given, in any configuration."""
        return {each.given[name] for each in self.configurations if name in each.given}


def launches_of(module: PythonModule, function: ast.FunctionDef) -> Launches:
    """Read how the file launches a Triton function."""
    host = Host(module)
    names = [each.arg for each in parameters(function)]
    calls = module.launches(function)
    grids = list(filter(None, map(grid_of, calls)))
    passed = [_passed(host, call, names) for call in calls]
    ragged: set[str] = set()
    whole: set[str] = set()
    for call, launch in zip(calls, passed, strict=True):
        for divisor, rounds_up in _divisors(module, host, module.scope_of(call)):
            if rounds_up:
                ragged.update(_meant(divisor, launch))
            else:
                whole.update(_meant(divisor, launch))
    if not calls:
        whole.update(_checked_where_handed_on(module, function))
    may_count_blocks = not grids or not all(map(host.is_undivided, grids))
    configurations = _every_configuration(module, host, function, passed)
    return Launches(
        are_seen=bool(calls),
        may_count_blocks=may_count_blocks,
        configurations=tuple(itertools.islice(configurations, _CONFIGURATIONS)),
        ragged=frozenset(ragged),
        whole=frozenset(whole),
        roomy=frozenset(_roomy_tensors(module, host, passed)),
        # Sorted, so that the largest count of each axis is entered last.
        programs=dict(sorted(_programs(host, grids))),
    )


def _every_configuration(
    module: PythonModule, host: Host, function: ast.FunctionDef, launches: list[_Expressions]
) -> Iterator[Configuration]:
    """Each launch with each of the autotuner's configurations."""
    tuned = list(_tuned(module, host, function))
    fixed = defaults(function) | _heuristics(module, host, function)
    for launch, config in itertools.product(launches or [{}], tuned or [{}]):
        yield from _configurations(host, fixed | launch | config)


def _configurations(host: Host, expressions: _Expressions) -> Iterator[Configuration]:
    """Each choice of values. One variable that is passed twice has the same value both times."""
    choices = {name: tuple(host.choices(node)) for name, node in expressions.items()}
    varying = list(dict.fromkeys(choices.values()))
    for picks in itertools.product(*varying):
        picked = dict(zip(varying, picks, strict=True))
        yield Configuration({name: picked[each] for name, each in choices.items()})


def _resolved(host: Host, node: ast.expr) -> list[ast.expr]:
    return host.definitions(node) if isinstance(node, ast.Name) else [node]


def _entries(host: Host, mapping: ast.expr) -> _Expressions:
    """The entries of a dict that is written out, here or where its name is assigned."""
    match _resolved(host, mapping):
        case [ast.Dict(keys=keys, values=values)]:
            pairs = zip(keys, values, strict=True)
            return {str(key.value): value for key, value in pairs if isinstance(key, ast.Constant)}
        case [ast.Call(func=ast.Name(id="dict")) as call]:
            return arguments(call, [])
    return {}


def _passed(host: Host, call: ast.Call, names: list[str]) -> _Expressions:
    passed = arguments(call, names)
    for keyword in call.keywords:
        if keyword.arg is None:  # `**options`
            passed |= _entries(host, keyword.value)
    return passed


def _calls(module: PythonModule, places: Iterable[ast.AST], name: str) -> Iterator[ast.Call]:
    for place in places:
        for node in ast.walk(place):
            if isinstance(node, ast.Call) and module.name(node.func) == name:
                yield node


def _heuristics(module: PythonModule, host: Host, function: ast.FunctionDef) -> _Expressions:
    found: _Expressions = {}
    for call in _calls(module, module.decorators(function), "heuristics"):
        for mapping in arguments(call, ["values"]).values():
            found |= _entries(host, mapping)
    return found


def _tuned(module: PythonModule, host: Host, function: ast.FunctionDef) -> Iterator[_Expressions]:
    """Each `triton.Config` in the decorators, or in the lists and functions that they name."""
    named: dict[str, ast.AST] = {
        **{each.name: each for each in module.tree.body if isinstance(each, ast.FunctionDef)},
        **module.constants,
    }
    places: list[ast.AST] = list(module.decorators(function))
    for place in places:
        names = (each.id for each in ast.walk(place) if isinstance(each, ast.Name))
        places += [named.pop(name) for name in names if name in named]
    for call in _calls(module, places, "Config"):
        if mapping := arguments(call, ["kwargs"]).get("kwargs"):
            yield _entries(host, mapping)


def _divisors(module: PythonModule, host: Host, scope: ast.AST) -> Iterator[tuple[ast.expr, bool]]:
    """What the host divides by, and whether a remainder may be left."""
    for node in ast.walk(scope):
        match node:
            case ast.Call(args=[size, divisor]) if module.name(node.func) in ("cdiv", "ceil_div"):
                yield divisor, _may_leave_remainder(host, size, divisor)
            case ast.Call(args=[ast.BinOp(op=ast.Div(), right=divisor)]):
                if module.name(node.func) == "ceil":
                    yield divisor, True
            case ast.BinOp(left=ast.Constant(), op=ast.FloorDiv()):
                pass  # A budget that is shared out, not a tensor's size.
            case ast.BinOp(left=size, op=ast.FloorDiv(), right=divisor):
                yield divisor, _rounds_up(size)
            case ast.Assert(test=test) | ast.If(test=test):
                for each in ast.walk(test):
                    if isinstance(each, ast.BinOp) and isinstance(each.op, ast.Mod):
                        yield each.right, False


def _checked_where_handed_on(module: PythonModule, function: ast.FunctionDef) -> Iterator[str]:
    """Each block in a `size % block == 0` of a function that gives the kernel to a launcher."""
    names = (each for each in module.nodes() if isinstance(each, ast.Name))
    for scope in {module.scope_of(each) for each in names if each.id == function.name}:
        for node in ast.walk(scope):
            match node:
                case ast.Compare(left=ast.BinOp(op=ast.Mod(), right=ast.Name(id=block))):
                    yield block


def _rounds_up(dividend: ast.expr) -> bool:
    """As in (n + BLOCK - 1) // BLOCK, or in -(-n // BLOCK)."""
    is_topped_up = isinstance(dividend, ast.BinOp) and isinstance(dividend.op, ast.Add | ast.Sub)
    return is_topped_up or isinstance(dividend, ast.UnaryOp)


def _may_leave_remainder(host: Host, size: ast.expr, divisor: ast.expr) -> bool:
    pairs = itertools.product(host.choices(size), host.choices(divisor))
    if isinstance(size, ast.Name) and BLOCK_NAME.search(size.id):
        return False  # A block that is cut into smaller ones.
    return any(calculate("Mod", (whole.value, part.value)) != 0 for whole, part in pairs)


def _meant(divisor: ast.expr, launch: _Expressions) -> Iterator[str]:
    """The parameters that an expression stands for. A number stands for itself too."""
    match divisor:
        case ast.Subscript(slice=ast.Constant(value=name)) | ast.Constant(value=name):
            yield str(name)
        case ast.Name(id=name):
            yield name
    yield from (name for name, node in launch.items() if ast.dump(node) == ast.dump(divisor))


def _roomy_tensors(module: PythonModule, host: Host, launches: list[_Expressions]) -> Iterator[str]:
    for launch in launches:
        yield from (name for name, tensor in launch.items() if _is_roomy(module, host, tensor))


def _is_roomy(module: PythonModule, host: Host, tensor: ast.expr) -> bool:
    for call in _resolved(host, tensor):
        if isinstance(call, ast.Call) and _ALLOCATOR.fullmatch(module.name(call.func)):
            sizes = (each for size in call.args for each in ast.walk(size))
            for name in (each for each in sizes if isinstance(each, ast.Name)):
                if PADDED_NAME.search(name.id) or any(each.padded for each in host.choices(name)):
                    return True
    return False


def _programs(host: Host, grids: list[ast.expr]) -> Iterator[tuple[int, int]]:
    """Each axis of a grid, with each number of programs that it is known to have."""
    for written in grids:
        for grid in _resolved(host, written):
            axes = grid.body if isinstance(grid, ast.Lambda) else grid
            if not isinstance(axes, ast.Tuple):
                continue
            for axis, size in enumerate(axes.elts):
                counts = (given.value for given in host.choices(size))
                yield from ((axis, count) for count in counts if isinstance(count, int))
