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
        sets: list[Local] = []
        if isinstance(node, _Definition | ast.ClassDef):
            function = f"{function}.{node.name}"
            inner = _python_locals(node, names) if isinstance(node, _Definition) else names
            # A line each, so that an edit to a decorator outlives one to the signature.
            heads = [list(_tokens(each, names, sets)) for each in node.decorator_list]
            if isinstance(node, _Definition):
                heads.append([*_tokens(node.args, inner, sets), *_tokens(node.returns, names, [])])
            else:
                heads.append(list(_tokens([*node.bases, *node.keywords], names, sets)))
            self.functions[function] += [CanonicalStatement(head, sets) for head in heads]
            self._block(node.body, function, inner, CanonicalStatement([type(node).__name__]))
            return
        statement = CanonicalStatement(list(_tokens(node, names, sets)), sets, parent)
        self.functions[function].append(statement)
        for name in _BLOCKS:
            if block := getattr(node, name, None):
                branch = statement
                if name != "body":
                    branch = CanonicalStatement([name, *statement.tokens], (), parent)
                    self.functions[function].append(CanonicalStatement([name], (), parent))
                self._block(block, function, names, branch)


def _python_locals(function: _Definition, outer: Names) -> Names:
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
    """A node without its blocks. `ast.dump` and `ast.unparse` differ between Python versions."""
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
        if isinstance(node, ast.Lambda):
            names = {**names, **{name: Local() for name in _parameters(node.args)}}
        elif isinstance(node, _Comprehension):
            targets = [part for each in node.generators for part in ast.walk(each.target)]
            names = {**names, **{n.id: Local() for n in targets if isinstance(n, ast.Name)}}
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


def _fields(node: ast.AST) -> list[tuple[str, object]]:
    fields = dict(ast.iter_fields(node))
    if isinstance(node, ast.JoinedStr):
        # Some versions pad a format specification with empty strings.
        fields["values"] = [
            each for each in node.values if not isinstance(each, ast.Constant) or each.value
        ]
    elif isinstance(node, ast.BoolOp):
        fields["values"] = _operands(node, type(node.op))
    # Newer versions add fields, which are empty in code that older ones can read.
    return [
        (name, value)
        for name, value in sorted(fields.items())
        if name not in _UNSAID
        and value not in (None, [])
        and not (name in _BLOCKS and isinstance(value, list))
    ]


def _operands(node: ast.expr, operator: type[ast.boolop]) -> list[ast.expr]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, operator):
        return [operand for each in node.values for operand in _operands(each, operator)]
    return [node]
