"""What a kernel computes, read from its spec's syntax tree. None of the spec's code runs."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from ktui.project.imports import parse_python

_SHOWN_LINES = 30
_Documented = ast.FunctionDef | ast.ClassDef


@dataclass(frozen=True)
class Computation:
    """Each part is empty where the spec does not show it. All but `summary` are Python."""

    summary: str = ""
    reference: str = ""
    inputs: str = ""
    flops: str = ""
    bytes_moved: str = ""
    tolerance: str = ""
    has_formulas: bool = False


class _Spec:
    def __init__(self, file: str, source: Mapping[str, bytes]) -> None:
        self._file = file
        self._modules = {path: parse_python(text) for path, text in source.items()}
        self._lines = {
            node: lines
            for path, module in self._modules.items()
            for lines in [source[path].splitlines()]
            for node in (module.body if module else ())
        }

    def definition(self, name: str, path: str = "", hops: int = 3) -> ast.stmt | None:
        """The last statement that defines `name`, here or in a module that it is imported from."""
        module = self._modules.get(path or self._file)
        for node in reversed(module.body if module and hops else ()):
            if name in _defined(node):
                return node
            for alias in node.names if isinstance(node, ast.ImportFrom) else ():
                if alias.name == "*" or (alias.asname or alias.name) == name:
                    assert isinstance(node, ast.ImportFrom)
                    original = name if alias.name == "*" else alias.name
                    for other in self._files_of(node.module or ""):
                        if found := self.definition(original, other, hops - 1):
                            return found
        return None

    def _files_of(self, module: str) -> Iterator[str]:
        stem = module.replace(".", "/") or "__init__"
        forms = (f"{stem}.py", f"{stem}/__init__.py")
        return (path for path in self._modules if any(map(PurePosixPath(path).match, forms)))

    def shown(self, name: str) -> str:
        """A definition, with the helpers and constants that it uses if they are short."""
        node = self.definition(name)
        if node is None:
            return ""
        names = dict.fromkeys(each.id for each in ast.walk(node) if isinstance(each, ast.Name))
        local = {each.arg for each in ast.walk(node) if isinstance(each, ast.arg)}
        used = (self.definition(each) for each in names if each not in local)
        helpers = dict.fromkeys(each for each in used if each and each is not node)
        for nodes in ([*helpers, node], [node]):
            code = "\n\n".join(map(self._as_written, nodes))
            if code.count("\n") < _SHOWN_LINES:
                return code
        return ""

    def _as_written(self, node: ast.stmt) -> str:
        """With its comments, and without its docstrings."""
        first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
        numbers = set(range(first, (node.end_lineno or first) + 1))
        for each in ast.walk(node):
            if isinstance(each, _Documented) and ast.get_docstring(each) and each.body[1:]:
                docstring = range(each.body[0].lineno, (each.body[0].end_lineno or 0) + 1)
                numbers -= set(docstring) - {each.lineno, each.body[1].lineno}
        lines = (self._lines[node][number - 1] for number in sorted(numbers))
        return b"\n".join(lines).decode("utf-8-sig", errors="replace")

    def expression(self, name: str) -> str:
        """A constant's value, or what a function of one statement returns."""
        match self.definition(name):
            case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                return ast.unparse(value.body if isinstance(value, ast.Lambda) else value)
            case ast.FunctionDef() as function:
                match function.body[bool(ast.get_docstring(function)) :]:
                    case [ast.Return(value=ast.expr() as value)]:
                        return ast.unparse(value)
        return ""


def _defined(node: ast.stmt) -> list[str]:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.Assign(targets=targets):
            return [each.id for each in targets if isinstance(each, ast.Name)]
        case ast.AnnAssign(target=ast.Name(id=name)):
            return [name]
    return []


def read_operation(file: str, source: Mapping[str, bytes], blank_spec: bytes) -> Computation:
    """`blank_spec` is ktui's own template, whose docstrings say nothing of this kernel."""
    spec = _Spec(file, source)
    # A KernelBench problem has other names for the same two things.
    is_problem = not spec.definition("reference") and spec.definition("Model")
    wanted, inputs = ("Model", "get_inputs") if is_problem else ("reference", "make_inputs")
    reference = spec.definition(wanted)
    holders = (
        reference if isinstance(reference, _Documented) else None,
        parse_python(source[file]),
    )
    paragraphs = ((ast.get_docstring(each) or "").split("\n\n")[0] for each in holders if each)
    return Computation(
        summary=next(
            (each for each in paragraphs if each.encode(errors="replace") not in blank_spec), ""
        ),
        reference=spec.shown(wanted),
        inputs=spec.shown(inputs),
        flops=spec.expression("flops"),
        bytes_moved=spec.expression("bytes_moved"),
        tolerance=spec.expression("TOLERANCE"),
        has_formulas=any(map(spec.definition, ("flops", "bytes_moved"))),
    )
