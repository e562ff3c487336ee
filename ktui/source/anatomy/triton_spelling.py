"""Triton's names in their customary spelling, so that one pattern finds them under any alias.

`L.load`, `triton.language.load` and a bare, imported `load` all become `tl.load`.
"""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from ktui.source.python_module import PythonModule, statements_in

Reference = ast.Name | ast.Attribute
Respellings = Mapping[Reference, str]

# A library may pass the language on under its own name, but triton itself is only ever `triton`:
# in `ops.triton.softmax`, it is a folder of the project's.
_IN_LANGUAGE = re.compile(r"(?:.*\.)?triton\.language(?:\.(?:core|standard))?(\.\w+)?")
_IN_TRITON = re.compile(r"triton(?:\.\w+)?")
_IN_MATH_LIBRARY = re.compile(r"(?:.*\.)?triton\.language\.(?:math|extra)\..*")
# These stay Python's own inside a kernel, even after `from triton.language import *`.
_BUILTINS = {"float", "getattr", "hasattr", "int", "isinstance", "len", "list", "print", "range"}


def find_respellings(module: PythonModule) -> Respellings:
    """The customary spelling of each reference to Triton that the file spells otherwise."""
    speller = _Speller(module)
    found: dict[Reference, str] = {}
    for reference, spelling in speller.spellings(module.tree, frozenset()):
        if spelling != ast.unparse(reference):
            found[reference] = spelling
    return found


def respell_tree(tree: ast.Module, respellings: Respellings) -> None:
    """Rewrite the references in place. Each keeps its position."""
    if respellings:
        _Respeller(respellings).visit(tree)


def respell_code(code: str, text: str, respellings: Respellings) -> str:
    """Rewrite the references in `code`, which is `text` with parts blanked. Lines stay."""
    lines, originals = code.split("\n"), text.split("\n")
    # From the right, so that the columns of those still to come stay true.
    for reference in sorted(respellings, key=lambda each: -each.col_offset):
        row, written = reference.lineno - 1, ast.unparse(reference)
        # The parser counts columns in bytes.
        start = len(originals[row].encode()[: reference.col_offset].decode(errors="ignore"))
        line = lines[row]
        if line.startswith(written, start):
            lines[row] = line[:start] + respellings[reference] + line[start + len(written) :]
    return "\n".join(lines)


class _Speller:
    def __init__(self, module: PythonModule) -> None:
        self._module = module
        self._is_starred = module.imports.get("*") == "triton.language.*"
        self._defined = {
            node.name
            for node in statements_in(module.tree)
            if isinstance(node, ast.FunctionDef | ast.ClassDef)
        }
        # An alias that is assigned in several branches has no one meaning.
        counts = Counter(name for name, _ in module.assignments)
        self._ambiguous = {name for name, count in counts.items() if count > 1}
        self._ambiguous -= module.imports.keys()

    def spellings(
        self, node: ast.AST, local_names: frozenset[str], in_kernel: bool = False
    ) -> Iterator[tuple[Reference, str]]:
        """The references to Triton under `node`, each with its customary spelling."""
        if isinstance(node, Reference) and (
            spelling := self._spelling(node, local_names, in_kernel)
        ):
            yield node, spelling
            return
        inner_names = local_names
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            inner_names |= _bound_in(node)
            in_kernel = in_kernel or node in self._module.triton_functions
        for child in ast.iter_child_nodes(node):
            # Decorators and annotations are evaluated outside the function.
            is_inside = isinstance(child, ast.stmt) or isinstance(node, ast.Lambda)
            yield from self.spellings(child, inner_names if is_inside else local_names, in_kernel)

    def _spelling(self, node: Reference, local_names: frozenset[str], in_kernel: bool) -> str:
        """The customary spelling, or "" for what is not Triton's."""
        root: ast.expr = node
        while isinstance(root, ast.Attribute):
            root = root.value
        if not isinstance(root, ast.Name) or not isinstance(node.ctx, ast.Load):
            return ""
        if root.id == "tl" or root.id in local_names or root.id in self._ambiguous:
            return ""
        is_bare = root is node
        if is_bare and root.id in self._defined:
            return ""
        path = self._module.path(node)
        if member := _IN_LANGUAGE.fullmatch(path):
            return "tl" + (member[1] or "")
        if _IN_TRITON.fullmatch(path):
            return path
        if is_bare and _IN_MATH_LIBRARY.fullmatch(path) and self._is_called(node):
            # Which library it is often depends on Triton's version, so only the name is sure.
            return self._module.name(node)
        is_unbound = is_bare and path == root.id and path not in self._module.constants
        if self._is_starred and in_kernel and is_unbound and path not in {*_BUILTINS, "triton"}:
            return f"tl.{path}"
        return ""

    def _is_called(self, node: Reference) -> bool:
        return isinstance(next(self._module.around(node)), ast.Call)


def _bound_in(function: ast.FunctionDef | ast.Lambda) -> set[str]:
    names = set()
    for node in ast.walk(function):
        if isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


class _Respeller(ast.NodeTransformer):
    def __init__(self, respellings: Respellings) -> None:
        self._respellings = respellings

    def visit(self, node: ast.AST) -> ast.AST:
        if not isinstance(node, Reference) or node not in self._respellings:
            return self.generic_visit(node)
        first, *attributes = self._respellings[node].split(".")
        respelt: ast.expr = ast.copy_location(ast.Name(first, ast.Load()), node)
        for attribute in attributes:
            respelt = ast.copy_location(ast.Attribute(respelt, attribute, ast.Load()), node)
        return respelt
