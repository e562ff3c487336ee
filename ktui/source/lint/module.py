"""A Python file as the lint sees it: its Triton functions, and what its names stand for."""

import ast
from collections.abc import Iterator
from functools import cached_property

_ALIAS_DEPTH = 8
# What these names mean by custom, where the import is out of sight.
_CUSTOMARY = {"tl": "triton.language"}


class Module:
    def __init__(self, tree: ast.Module) -> None:
        self.tree = tree
        self._parents = {
            child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)
        }
        self._imports = {**dict(self._imported()), **_CUSTOMARY}
        self.constants = dict(self._assigned())

    def nodes(self) -> Iterator[ast.AST]:
        return iter(self._parents)

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """The nodes that hold this one, from the inside out."""
        while node in self._parents:
            node = self._parents[node]
            yield node

    def scope_of(self, node: ast.AST) -> ast.AST:
        functions = (each for each in self.around(node) if isinstance(each, ast.FunctionDef))
        return next(functions, self.tree)

    def _imported(self) -> Iterator[tuple[str, str]]:
        for node in self.nodes():
            if isinstance(node, ast.Import):
                yield from ((each.asname, each.name) for each in node.names if each.asname)
            elif isinstance(node, ast.ImportFrom):
                for each in node.names:
                    yield each.asname or each.name, f"{node.module}.{each.name}"

    def _assigned(self) -> Iterator[tuple[str, ast.expr]]:
        for node in self.nodes():
            match node:
                case (
                    ast.Assign(targets=[ast.Name(id=name)], value=value)
                    | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
                ) if self.scope_of(node) is self.tree:
                    yield name, value

    def path(self, node: ast.expr | None, depth: int = 0) -> str:
        """The dotted name of `node` with aliases undone, such as triton.language.load."""
        match node:
            case ast.Attribute(value=owner, attr=name):
                return f"{self.path(owner, depth)}.{name}"
            case ast.Name(id=name) if name in self._imports:
                return self._imports[name]
            case ast.Name(id=name):
                alias = self.constants.get(name)
                is_alias = isinstance(alias, ast.Name | ast.Attribute) and depth < _ALIAS_DEPTH
                return self.path(alias, depth + 1) if is_alias else name
        return ""

    def name(self, node: ast.expr | None) -> str:
        """The last part of the dotted name."""
        return self.path(node).rpartition(".")[2]

    def is_triton(self, node: ast.expr) -> bool:
        """Libraries pass Triton on under their own name, as in vllm.triton_utils.triton."""
        path = self.path(node)
        is_starred = "." not in path and self._imports.get("*", "").startswith("triton.")
        return is_starred or "triton" in path.split(".")

    def is_constexpr(self, annotation: ast.expr | None) -> bool:
        return annotation is not None and (
            "constexpr" in ast.unparse(annotation) or self.name(annotation) == "constexpr"
        )

    def _is_jit(self, node: ast.expr) -> bool:
        node = node.func if isinstance(node, ast.Call) else node
        return self.name(node) == "jit" and self.is_triton(node)

    @cached_property
    def wrappers(self) -> dict[str, str]:
        """For each `kernel = triton.jit(function)`, the function's name by the kernel's."""
        return {
            name: self.name(value.args[0])
            for name, value in self.constants.items()
            if isinstance(value, ast.Call) and value.args and self._is_jit(value)
        }

    @cached_property
    def functions(self) -> list[ast.FunctionDef]:
        """The functions that Triton compiles."""
        return [
            node
            for node in self.nodes()
            if isinstance(node, ast.FunctionDef)
            and (any(map(self._is_jit, node.decorator_list)) or node.name in self.wrappers.values())
        ]

    def function(self, reference: ast.expr) -> ast.FunctionDef | None:
        """The Triton function that a name means. Of several, the nearest in scope."""
        name = self.wrappers.get(self.name(reference), self.name(reference))
        named = [each for each in self.functions if each.name == name]
        near = [each for each in named if self.scope_of(each) in self.around(reference)]
        return max(near, key=lambda each: (each.col_offset, each.lineno), default=None)


def parameters(function: ast.FunctionDef) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]


def defaults(function: ast.FunctionDef) -> dict[str, ast.expr]:
    signature = function.args
    positional = [*signature.posonlyargs, *signature.args]
    pairs = [
        *zip(reversed(positional), reversed(signature.defaults), strict=False),
        *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
    ]
    return {parameter.arg: default for parameter, default in pairs if default}


def arguments(call: ast.Call, names: list[str]) -> dict[str, ast.expr]:
    """A call's arguments by name. Those after a `*` cannot be placed."""
    found = {}
    for name, argument in zip(names, call.args, strict=False):
        if isinstance(argument, ast.Starred):
            break
        found[name] = argument
    return found | {each.arg: each.value for each in call.keywords if each.arg}
