"""What the host's expressions can be, as far as the file itself says."""

import ast
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ktui.source.lint.symbols import ARITHMETIC, ITEM_BYTES, calculate
from ktui.source.python_module import PythonModule, defaults

_DEPTH = 10
_CHOICES = 16
_TORCH_DTYPES = {"half": "float16", "float": "float32", "double": "float64", "long": "int64"}
_PASSED_ON = ("constexpr", "int", "empty_like", "zeros_like")


@dataclass(frozen=True)
class Given:
    """One possibility for an expression: an integer, a dtype's name, or None if it is unknown."""

    value: int | str | None
    line: int
    padded: bool = False
    """It is a size that was rounded up to a power of two."""
    measured: bool = False
    """It is the size of a tensor, as it stands."""


class Host:
    """Works out the values of expressions in the Python around the kernels."""

    def __init__(self, module: PythonModule) -> None:
        self._module = module
        self._known: dict[ast.expr, list[Given]] = {}

    def choices(self, node: ast.expr, depth: int = 0) -> list[Given]:
        """The values that an expression may have. There is always one, if only an unknown."""
        if node not in self._known:
            found = self._choices(node, depth + 1) if depth < _DEPTH else ()
            distinct = list(dict.fromkeys(itertools.islice(found, _CHOICES)))
            self._known[node] = distinct or [Given(None, node.lineno)]
        return self._known[node]

    def _choices(self, node: ast.expr, depth: int) -> Iterator[Given]:
        match node:
            case ast.Constant(value=int(number)) if type(number) is int:
                yield Given(number, node.lineno)
            case ast.Name():
                for definition in self.definitions(node):
                    yield from self.choices(definition, depth)
            case ast.Attribute(attr="shape") | ast.Subscript(value=ast.Attribute(attr="shape")):
                yield Given(None, node.lineno, measured=True)
            case ast.Attribute(attr=name) if _TORCH_DTYPES.get(name, name) in ITEM_BYTES:
                yield Given(_TORCH_DTYPES.get(name, name), node.lineno)
            case ast.IfExp(body=body, orelse=otherwise):
                yield from (*self.choices(body, depth), *self.choices(otherwise, depth))
            case ast.Lambda(body=body):
                yield from self.choices(body, depth)
            case ast.BinOp(left=left, op=op, right=right):
                yield from self._calculated(type(op).__name__, [left, right], depth)
            case ast.Call():
                yield from self._called(node, depth)

    def _called(self, call: ast.Call, depth: int) -> Iterator[Given]:
        name = self._module.name(call.func)
        if dtypes := [each.value for each in call.keywords if each.arg == "dtype"]:
            yield from self.choices(dtypes[0], depth)
        elif name in ("size", "numel", "len"):
            yield Given(None, call.lineno, measured=True)
        elif name in ("half", "bfloat16") and not call.args:
            yield Given(_TORCH_DTYPES.get(name, name), call.lineno)
        elif name in (*_PASSED_ON, "to") and call.args:
            yield from self.choices(call.args[0], depth)
        elif call.args:
            yield from self._calculated(name, call.args, depth)

    def _calculated(self, op: str, operands: list[ast.expr], depth: int) -> Iterator[Given]:
        if op in ARITHMETIC:
            choices = [self.choices(operand, depth) for operand in operands]
            yield from (_result(op, picked) for picked in itertools.product(*choices))

    def is_undivided(self, node: ast.expr, depth: int = 0) -> bool:
        """Whether a grid is made of tensors' sizes as they stand, and so counts no blocks."""
        match node:
            case ast.Tuple(elts=axes):
                return all(self.is_undivided(each, depth + 1) for each in axes)
            case ast.BinOp(left=left, op=ast.Mult() | ast.Sub(), right=right):
                return all(self.is_undivided(each, depth + 1) for each in (left, right))
            case ast.Name() if depth < _DEPTH and (definitions := self.definitions(node)):
                return all(self.is_undivided(each, depth + 1) for each in definitions)
        return all(each.measured or each.value == 1 for each in self.choices(node))

    def definitions(self, name: ast.Name) -> list[ast.expr]:
        """The expressions whose value a name may hold, from the nearest scope that binds it."""
        for scope in self._module.around(name):
            if isinstance(scope, ast.ListComp | ast.GeneratorExp):
                for each in scope.generators:
                    if found := self._bound(name.id, each.target, self._items(each.iter)):
                        return found
            elif isinstance(scope, ast.FunctionDef | ast.Module):
                found = self._assigned(name, scope)
                if found:
                    return found
        return []

    def _assigned(self, name: ast.Name, scope: ast.FunctionDef | ast.Module) -> list[ast.expr]:
        found: list[ast.expr] = []
        if isinstance(scope, ast.FunctionDef):
            if name.id in defaults(scope):
                found.append(defaults(scope)[name.id])
            elif any(each.arg == name.id for each in scope.args.args):
                found.append(_unknown(name))
        is_own = self._module.scope_of(name) is scope
        for statement in _statements(scope):
            last_line = statement.lineno if isinstance(statement, ast.For) else statement.end_lineno
            if is_own and (last_line or 0) >= name.lineno:
                continue
            if values := self._set_by(statement, name):
                # Inside a branch or a loop, an assignment only adds a possibility.
                replaces = statement in scope.body or isinstance(statement, ast.AugAssign)
                found = values if replaces else found + values
        return found

    def _set_by(self, statement: ast.stmt, name: ast.Name) -> list[ast.expr]:
        match statement:
            case (
                ast.Assign(targets=[*_, target], value=value)
                | ast.AnnAssign(target=target, value=ast.expr() as value)
            ):
                return self._bound(name.id, target, [value])
            case ast.For(target=target, iter=items):
                return self._bound(name.id, target, self._items(items))
            case ast.AugAssign(target=ast.Name(id=name.id)):
                return [_unknown(name)]
        return []

    def _items(self, node: ast.expr) -> list[ast.expr]:
        if isinstance(node, ast.Name):
            node = self._module.constants.get(node.id, node)
        return node.elts if isinstance(node, ast.List | ast.Tuple) else [_unknown(node)]

    def _bound(self, name: str, target: ast.expr, values: list[ast.expr]) -> list[ast.expr]:
        """What `name` gets when one of `values` is assigned to `target`, which may unpack it."""
        if isinstance(target, ast.Name) and target.id == name:
            return values
        found: list[ast.expr] = []
        if isinstance(target, ast.Tuple | ast.List):
            for place, item in enumerate(target.elts):
                found += self._bound(name, item, [_part(value, place) for value in values])
        return found


def _result(op: str, operands: tuple[Given, ...]) -> Given:
    first = operands[0]
    number = calculate(op, (each.value for each in operands))
    if op == "next_power_of_2":
        return Given(number, first.line, padded=number is None or number != first.value)
    if op in ("min", "max") and any(each.padded for each in operands):
        limits = [each for each in operands if each.value is not None]
        if number is None and limits:
            # A padded size reaches its cap or its floor for some input.
            return replace(limits[0], padded=True)
        return Given(number, first.line, padded=True)
    return Given(number, first.line)


def _part(value: ast.expr, place: int) -> ast.expr:
    match value:
        case ast.Tuple(elts=items) | ast.List(elts=items) if place < len(items):
            return items[place]
        case ast.Attribute(attr="shape") | ast.Call(func=ast.Attribute(attr="size")):
            return value
    return _unknown(value)


def _unknown(at: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Constant(None), at)


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    """One scope's statements, in order."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt) and not isinstance(child, ast.FunctionDef | ast.ClassDef):
            yield child
            yield from _statements(child)
