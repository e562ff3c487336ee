"""Compiling a program's Python files, once for each text.

The cache is keyed by the text itself. Python's own goes by time and size, and can be stale after
two saves in one second.
"""

import ast
import hashlib
import marshal
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import CodeType

from ktui.language import tr
from ktui.storage.disk_cache import DiskCache
from ktui.worker.process_state import ASSIGNMENT_HOOK, ITEM_HOOK, SETATTR_HOOK

# These never name a library, and torch.compile traces the methods that assign to them.
_OWN_OBJECTS = ("self", "ctx")
# A shorter file compiles in about the time that its entry would take to read.
_SMALLEST_CACHED = 500
_BYTECODE = DiskCache("bytecode", entries_per_folder=16)


@dataclass(frozen=True)
class Compiled:
    """A file's code, and the last line of each function by its first."""

    code: CodeType
    function_ends: dict[int, int]


def compiled(text: str, path: str) -> Compiled:
    """Return a file's code, which reports what it assigns to `ktui.worker.process_state`."""
    if len(text) < _SMALLEST_CACHED:
        return _compile(text, path)
    key = hashlib.sha256(_compiler_version() + text.encode()).hexdigest()
    if stored := _BYTECODE.read(key):
        code, function_ends = marshal.loads(stored)
        return Compiled(_moved(code, path), function_ends)
    result = _compile(text, path)
    _BYTECODE.write(key, marshal.dumps((result.code, result.function_ends)))
    return result


def _compile(text: str, path: str) -> Compiled:
    try:
        return _with_hooks(text, path)
    # Python's parser reports the overflow of its own stack as a lack of memory.
    except (RecursionError, MemoryError):
        message = tr("the source is nested too deeply to compile")
        raise SyntaxError(message, (path, None, None, None)) from None


def _with_hooks(text: str, path: str) -> Compiled:
    tree = ast.parse(text, path)
    nodes, function_ends = list(ast.walk(tree)), {}
    aliases = (node for node in nodes if isinstance(node, ast.alias))
    imported = {alias.asname or alias.name.partition(".")[0] for alias in aliases}
    for node in nodes:
        match node:
            case ast.FunctionDef(end_lineno=int(last)):
                first = node.decorator_list[0] if node.decorator_list else node
                function_ends[first.lineno] = last
            case ast.Attribute(ctx=ast.Store() | ast.Del()):
                if (root := _root(node)) and root not in _OWN_OBJECTS:
                    _report(node, ASSIGNMENT_HOOK, root, ast.Constant(node.attr))
            case ast.Subscript(ctx=ast.Store() | ast.Del(), slice=ast.Constant() as key):
                if (root := _root(node)) and root in imported:
                    _report(node, ITEM_HOOK, root, key)
            case ast.Call(func=ast.Name("setattr"), args=[holder, _, _], keywords=[]):
                if _root(holder) not in _OWN_OBJECTS:
                    node.func = _hook_call(SETATTR_HOOK, [node.func], node.func)
    return Compiled(compile(tree, path, "exec", dont_inherit=True), function_ends)


def _root(node: ast.expr) -> str | None:
    """`a`, from `a.b[0]().c`."""
    while isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None


def _report(target: ast.Attribute | ast.Subscript, hook: str, root: str, key: ast.expr) -> None:
    """Turn the target `a.b.c` into `hook(a, a.b, "c").c`. The hook returns `a.b`."""
    target.value = _hook_call(hook, [ast.Name(root, ast.Load()), target.value, key], target.value)


def _hook_call(hook: str, arguments: list[ast.expr], place: ast.expr) -> ast.Call:
    call = ast.Call(ast.Name(hook, ast.Load()), arguments, [])
    return ast.fix_missing_locations(ast.copy_location(call, place))


def _moved(code: CodeType, path: str) -> CodeType:
    """The same code under another file name, as a baseline is exported to a new folder each run."""
    if code.co_filename == path:
        return code
    constants = (_moved(c, path) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code.replace(co_filename=path, co_consts=tuple(constants))


@cache
def _compiler_version() -> bytes:
    return f"{sys.version} {sys.flags.optimize}".encode() + Path(__file__).read_bytes()
