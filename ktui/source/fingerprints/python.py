"""Reading Python into statements."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ktui.source.fingerprints.statements import CanonicalStatement, Functions, Local, Names, Token
from ktui.source.python_module import parse_module

# The oldest that ktui runs on, so that a file is unparsable on every version or on none.
_GRAMMAR = (3, 11)
_Definition = ast.FunctionDef | ast.AsyncFunctionDef
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
_UNSAID = {"ctx", "kind", "type_comment", "simple"}


class PythonReader:
    """Reads a Python file into `functions`: the statements of each, by its dotted name."""

    def __init__(self, text: str) -> None:
        self.functions: Functions = defaultdict(list)
        self._block(parse_module(text, _GRAMMAR).body, "", {}, None)

    def _block(
        self,
        nodes: Sequence[ast.AST],
        function: str,
        names: Names,
        parent: CanonicalStatement | None,
    ) -> None:
        for node in nodes:
            idle = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
            if not idle and not isinstance(node, ast.Pass):
                self._statement(node, function, names, parent)

    def _statement(
        self, node: ast.AST, function: str, names: Names, parent: CanonicalStatement | None
    ) -> None:
        if isinstance(node, _Definition | ast.ClassDef):
            self._definition(node, f"{function}.{node.name}", names)
            return
        sets: list[Local] = []
        statement = CanonicalStatement(list(_tokens(node, names, sets)), sets, parent)
        self.functions[function].append(statement)
        for field in _BLOCKS:
            block = getattr(node, field, None)
            if block and field == "body":
                self._block(block, function, names, statement)
            elif block:
                # An `else` is a line of its own, and its header tells which `if` it belongs to.
                self.functions[function].append(CanonicalStatement([field], (), parent))
                header = CanonicalStatement([field, *statement.tokens], (), parent)
                self._block(block, function, names, header)

    def _definition(self, node: _Definition | ast.ClassDef, function: str, names: Names) -> None:
        sets: list[Local] = []
        # A line each, so that an edit to a decorator outlives one to the signature.
        heads = [list(_tokens(each, names, sets)) for each in node.decorator_list]
        if isinstance(node, ast.ClassDef):
            inner = names
            heads.append(list(_tokens([*node.bases, *node.keywords], names, sets)))
        else:
            inner = _python_locals(node, names)
            heads.append([*_tokens(node.args, inner, sets), *_tokens(node.returns, names, [])])
        self.functions[function] += [CanonicalStatement(head, sets) for head in heads]
        self._block(node.body, function, inner, CanonicalStatement([type(node).__name__]))


def _python_locals(function: _Definition, outer: Names) -> Names:
    """The locals that a function sees: the enclosing ones, its variables and its parameters."""
    names = dict(outer)
    shared: set[str] = set()
    bound: set[str] = set()
    pending: list[ast.AST] = list(function.body)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Global | ast.Nonlocal):
            shared.update(node.names)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            bound.add(node.id)
        elif not isinstance(node, _Definition | ast.ClassDef | ast.Lambda | ast.comprehension):
            pending += ast.iter_child_nodes(node)
    names |= {name: Local() for name in bound - shared}
    return names | {name: Local(at) for at, name in enumerate(_parameters(function.args))}


def _parameters(given: ast.arguments) -> list[str]:
    every = [*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg]
    return [each.arg for each in every if each]


def _tokens(node: object, names: Names, sets: list[Local]) -> Iterator[Token]:
    """Spell a node without its blocks, and add the locals that it sets to `sets`.

    `ast.dump` and `ast.unparse` would not do, as they differ between versions of Python.
    """
    if isinstance(node, ast.Name):
        if node.id in names and isinstance(node.ctx, ast.Store):
            sets.append(names[node.id])
        yield names.get(node.id, node.id)
    elif isinstance(node, ast.arg):
        sets.append(names[node.arg])
        yield names[node.arg]
        yield from _tokens(node.annotation, names, sets)
    elif isinstance(node, ast.Constant):
        yield hex(node.value) if type(node.value) is int else ascii(node.value)
    elif isinstance(node, ast.AST):
        if own := _own_variables(node):
            names = {**names, **{name: Local() for name in own}}
        yield f"{type(node).__name__}("
        for name, value in _fields(node):
            yield f"{name}="
            yield from _tokens(value, names, sets)
        yield ")"
    elif isinstance(node, list):
        for each in node:
            yield from _tokens(each, names, sets)
            yield ","
    elif node is not None:
        yield ascii(node)


def _own_variables(node: ast.AST) -> list[str]:
    """The names that a lambda or a comprehension binds for itself."""
    if isinstance(node, ast.Lambda):
        return _parameters(node.args)
    if isinstance(node, _Comprehension):
        targets = [part for each in node.generators for part in ast.walk(each.target)]
        return [each.id for each in targets if isinstance(each, ast.Name)]
    return []


def _fields(node: ast.AST) -> list[tuple[str, object]]:
    """The fields of a node that every version of Python fills alike."""
    fields = dict(ast.iter_fields(node))
    if isinstance(node, ast.JoinedStr):
        # Some versions pad a format specification with empty strings.
        fields["values"] = [
            each for each in node.values if not isinstance(each, ast.Constant) or each.value
        ]
    elif isinstance(node, ast.BoolOp):
        fields["values"] = _operands(node, type(node.op))
    return [(name, value) for name, value in sorted(fields.items()) if _is_said(name, value)]


def _is_said(field: str, value: object) -> bool:
    # Newer versions add fields, which are empty in code that older ones can read.
    is_empty = value in (None, [])
    is_block = field in _BLOCKS and isinstance(value, list)
    return field not in _UNSAID and not is_empty and not is_block


def _operands(node: ast.expr, operator: type[ast.boolop]) -> list[ast.expr]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, operator):
        return [operand for each in node.values for operand in _operands(each, operator)]
    return [node]
