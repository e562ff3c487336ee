"""Compiling a program's Python files, once for each text.

The cache is keyed by the text itself. Python's own goes by time and size, and can be stale after
two saves in one second.
"""

import ast
import hashlib
import marshal
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import CodeType

from ktui.worker.patches import ASSIGNMENT_HOOK, SETATTR_HOOK

# These never name a library, and torch.compile traces the methods that assign to them.
_OWN_OBJECTS = ("self", "ctx")
# A shorter file compiles in about the time that its entry would take to read.
_SMALLEST_CACHED = 500
# An entry lies in one of 256 folders, and a write lists only its own folder to make room.
_ENTRIES_PER_FOLDER = 16
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@dataclass(frozen=True)
class Compiled:
    """A file's code, and the last line of each function by its first."""

    code: CodeType
    function_ends: dict[int, int]


def compiled(text: str, path: str) -> Compiled:
    """The file's code, which reports the attributes that it assigns to `ktui.worker.patches`."""
    if len(text) < _SMALLEST_CACHED:
        return _compile(text, path)
    key = hashlib.sha256(_compiler_version() + text.encode()).hexdigest()
    with suppress(OSError, RuntimeError):
        if stored := _read(key):
            return Compiled(_moved(stored.code, path), stored.function_ends)
    result = _compile(text, path)
    # RuntimeError is for a user without a home.
    with suppress(OSError, RuntimeError):
        _write(key, result)
    return result


def _compile(text: str, path: str) -> Compiled:
    tree = ast.parse(text, path)
    function_ends = {}
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.FunctionDef) and node.end_lineno:
            first = node.decorator_list[0] if node.decorator_list else node
            function_ends[first.lineno] = node.end_lineno
        elif isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
            _report_assignment(node)
        elif isinstance(node, ast.Call):
            _report_setattr(node)
    return Compiled(compile(tree, path, "exec", dont_inherit=True), function_ends)


def _report_assignment(target: ast.Attribute) -> None:
    """Turn the target `a.b.c` into `hook(a, a.b, "c").c`. The hook returns `a.b`."""
    root = target.value
    while isinstance(root, (ast.Attribute, ast.Subscript, ast.Call)):
        root = root.func if isinstance(root, ast.Call) else root.value
    if isinstance(root, ast.Name) and root.id not in _OWN_OBJECTS:
        arguments = [ast.Name(root.id, ast.Load()), target.value, ast.Constant(target.attr)]
        call = ast.Call(ast.Name(ASSIGNMENT_HOOK, ast.Load()), arguments, [])
        target.value = ast.fix_missing_locations(ast.copy_location(call, target.value))


def _report_setattr(call: ast.Call) -> None:
    match call:
        case ast.Call(func=ast.Name("setattr") as function, args=[holder, _, _], keywords=[]):
            if getattr(holder, "id", None) not in _OWN_OBJECTS:
                function.id = SETATTR_HOOK


def _moved(code: CodeType, path: str) -> CodeType:
    """The same code under another file name, as a baseline is exported to a new folder each run."""
    if code.co_filename == path:
        return code
    constants = (_moved(c, path) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code.replace(co_filename=path, co_consts=tuple(constants))


@cache
def _compiler_version() -> bytes:
    return f"{sys.version} {sys.flags.optimize}".encode() + Path(__file__).read_bytes()


def _entry(key: str) -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(f"{home}/ktui/bytecode/{key[:2]}/{key[2:]}")


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def _read(key: str) -> Compiled | None:
    """None for an entry that is damaged or half written, so there is no lock."""
    stored = _entry(key).read_bytes()
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return Compiled(*marshal.loads(content)) if checksum == _checksum(key, content) else None


def _write(key: str, result: Compiled) -> None:
    entry = _entry(key)
    entry.parent.mkdir(parents=True, exist_ok=True)
    newest_first = sorted(entry.parent.iterdir(), key=lambda each: -each.stat().st_mtime_ns)
    for old in newest_first[_ENTRIES_PER_FOLDER - 1 :]:
        old.unlink(missing_ok=True)
    content = marshal.dumps((result.code, result.function_ends))
    entry.write_bytes(_checksum(key, content) + content)
