"""What a Python file imports, read from its syntax tree so that none of its code runs."""

import ast
from functools import cache
from pathlib import Path

from ktui.source import python_module
from ktui.source.python_module import InvalidPython, parse_module, statements_in
from ktui.storage.source_cache import cached, code_version

Import = tuple[int, str]
"""How many dots a relative import starts with, and a dotted name that may be a module's."""


def parse_python(content: bytes | str) -> ast.Module | None:
    """The syntax tree, or None for broken source: the worker reports that, with its line."""
    try:
        return parse_module(content)
    except InvalidPython:
        return None


def imports_of(content: bytes) -> list[Import]:
    """Every import in the source, wherever it stands. The same text is parsed only once."""
    return cached(list[Import], content, ("imports", _version()), lambda: _imports(content))


@cache
def _version() -> str:
    return code_version([Path(__file__), Path(python_module.__file__)])


def _imports(content: bytes) -> list[Import]:
    module = parse_python(content)
    if module is None:
        return []
    found: list[Import] = []
    for node in statements_in(module):
        if isinstance(node, ast.Import):
            found += ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            found += ((node.level, prefix + alias.name) for alias in node.names)
            found.append((node.level, node.module or "__init__"))
    return list(dict.fromkeys(found))
