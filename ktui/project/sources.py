"""A kernel's source: its file and the repository's modules that it imports, in a tree or commit.

Imports are read from the syntax tree, so none of the repository's code runs.
"""

import ast
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path, PurePosixPath

from ktui.cuda.includes import decoded, own_flags
from ktui.errors import InputError
from ktui.language import tr
from ktui.model.build import is_native
from ktui.model.imports import content_hash, import_folders
from ktui.model.run import Version
from ktui.project.config import CONFIG_NAME, Kernel
from ktui.project.cuda_settings import native_paths
from ktui.project.imports import imports_of
from ktui.project.trees import Tree, is_outside
from ktui.source.python_module import InvalidPython, parse_module
from ktui.storage import files


def listed_sources(tree: Tree, kernel: Kernel) -> list[str]:
    """The files that the kernel's `sources` names. ktui's own files are never among them."""
    if not kernel.sources:
        return []
    named = tree.matching(kernel.sources)
    return [path for path in named if path != CONFIG_NAME and not kernel.is_record(path)]


def read_source(
    tree: Tree, file: str, listed: Iterable[str] = (), nvcc_flags: Sequence[str] = ()
) -> dict[str, bytes]:
    """`file`, the `listed` files, and all that they import or include."""
    return dict(sorted(scan_source(tree, file, listed, nvcc_flags).items()))


def scan_source(
    tree: Tree, file: str, listed: Iterable[str] = (), nvcc_flags: Sequence[str] = ()
) -> dict[str, bytes]:
    """The files of `read_source`, in the order of how many imports it takes to reach them."""
    folders = [_prefix(folder) for folder in import_folders(file, tree.exists)]
    pending = [file, *listed]
    followed: set[str] = set()
    found: dict[str, bytes] = {}
    if is_native(file):
        nvcc_flags = [*nvcc_flags, *own_flags(decoded(tree.read(file)))]
    while pending:
        contents = tree.read_all(pending)
        found |= contents
        related: list[str] = []
        for path, content in contents.items():
            if path.endswith(".py"):
                related += _imported_paths(path, content, folders, followed)
            related += native_paths(path, content, nvcc_flags, tree.exists)
            place = tree.follow(path)[-1]
            if not is_outside(place):
                related.append(place)
        unread = (path for path in dict.fromkeys(related) if path not in found)
        pending = [path for path in unread if tree.exists(path)]
    return found


def imported_by(tree: Tree, entry_file: str, path: str) -> set[str]:
    """Every path at which a module that one Python file imports could lie."""
    folders = [_prefix(folder) for folder in import_folders(entry_file, tree.exists)]
    return set(_imported_paths(path, tree.read(path), folders, set()))


def _imported_paths(
    path: str, content: bytes, folders: list[str], followed: set[str]
) -> Iterator[str]:
    """Every path at which a module that this file imports could lie.

    `followed` gathers the absolute names, as most of them come up again in file after file.
    """
    for level, name in imports_of(content):
        if level:
            prefixes = [_prefix(each) for each in PurePosixPath(path).parents[level - 1 : level]]
        elif name in followed:
            continue
        else:
            followed.add(name)
            prefixes = folders
        stem = name.replace(".", "/")
        for prefix in prefixes:
            yield from (f"{prefix}{stem}.py", f"{prefix}{stem}/__init__.py")


def _prefix(folder: PurePosixPath) -> str:
    return f"{folder}/" if folder.name else ""


def top_level_names(module: ast.Module) -> set[str]:
    """The names that a module defines or imports outside its functions and classes."""
    names = set()
    pending: list[ast.AST] = list(module.body)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        else:
            pending += ast.iter_child_nodes(node)
    return names


def require_names(path: Path, wanted: Set[str]) -> None:
    """Refuse a Python file that does not parse, or lacks one of these names."""
    try:
        names = top_level_names(parse_module(files.read_bytes(path)))
    except InvalidPython as error:
        raise InputError(f"{path}:{error.line}: {error.cause}") from error
    missing = sorted(wanted - names)
    if missing and "*" not in names:
        raise InputError(tr("{path} does not define {names}.", path=path, names=", ".join(missing)))


def version_of(entry: str, source: Mapping[str, bytes], commit: str | None = None) -> Version:
    """The version that these files are, by their hashes."""
    hashes = {path: content_hash(content) for path, content in sorted(source.items())}
    listing = "".join(f"{path} {digest}\n" for path, digest in hashes.items())
    return Version(entry, content_hash(os.fsencode(listing)), commit, hashes)


def is_current(version: Version, today: Version, hash_of: Callable[[str], str | None]) -> bool:
    """Whether `version` is what the working tree holds, files loaded at run time included."""
    if version.entry != today.entry or version.source_hash != today.source_hash:
        return False
    loaded_at_run_time = [path for path in version.files if path not in today.files]
    return all(hash_of(path) == version.files[path] for path in loaded_at_run_time)
