"""A kernel's source: its file and the repository's modules that it imports, in a tree or commit.

Imports are read from the syntax tree, so none of the repository's code runs.
"""

import ast
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from ktui.cuda.includes import decoded, own_flags
from ktui.errors import InputError
from ktui.language import tr
from ktui.model.build import is_native
from ktui.model.imports import content_hash, import_folders
from ktui.model.run import Version
from ktui.project.cuda_settings import native_paths
from ktui.project.imports import imports_of
from ktui.project.repository import Repository
from ktui.source.python_module import InvalidPython, parse_module
from ktui.storage import files

_NEIGHBOUR_LIMIT_BYTES = 1 << 20


class Tree(ABC):
    """Files by their paths from the repository's root."""

    @abstractmethod
    def exists(self, path: str) -> bool:
        """Whether there is a file at `path`."""

    @abstractmethod
    def read(self, path: str) -> bytes:
        """The file's content."""

    @abstractmethod
    def paths(self) -> Iterable[str]:
        """Every file that git tracks or does not ignore."""

    @abstractmethod
    def link_target(self, path: str) -> str | None:
        """Where a symbolic link points, as a path in this tree."""

    def read_all(self, paths: Collection[str]) -> dict[str, bytes]:
        """The content of each of these files."""
        return {path: self.read(path) for path in paths}

    def matching(self, patterns: Iterable[str]) -> list[str]:
        """Files that match a pattern, or lie in a folder that does."""
        forms = [form for each in patterns for form in (each, f"{each}/*")]
        return [path for path in self.paths() if any(fnmatchcase(path, form) for form in forms)]

    def text_of(self, path: str) -> str:
        """The file as UTF-8, whatever its bytes. Empty if there is no such file."""
        return self.read(path).decode(errors="replace") if self.exists(path) else ""

    def hash_of(self, path: str) -> str | None:
        """The hash of the file's content, or None if there is no such file."""
        return content_hash(self.read(path)) if self.exists(path) else None

    def hashes_of(self, paths: Collection[str]) -> dict[str, str | None]:
        """The hash of each file's content, or None where there is no such file."""
        found = self.read_all([path for path in paths if self.exists(path)])
        return {path: content_hash(found[path]) if path in found else None for path in paths}


@dataclass(frozen=True)
class WorkingTree(Tree):
    """The files as they are on the disk."""

    root: Path

    def exists(self, path: str) -> bool:
        # A scan asks this thousands of times, and a Path costs more than the system call.
        return os.path.isfile(os.path.join(self.root, path))  # noqa: PTH113, PTH118

    def read(self, path: str) -> bytes:
        return files.read_bytes(self.root / path)

    def paths(self) -> Iterable[str]:
        return filter(self.exists, Repository(self.root).visible_files())

    def link_target(self, path: str) -> str | None:
        link = self.root / path
        return _beside(path, str(link.readlink())) if link.is_symlink() else None

    def mirror(self, folder: Path, sources: Iterable[str]) -> None:
        """Make the folders that hold these sources, with links to all that is in them."""
        parents = {parent for path in sources for parent in Path(path).parents}
        with files.naming(folder):
            for parent in parents:
                (folder / parent).mkdir(parents=True, exist_ok=True)
            for parent in parents:
                for entry in (self.root / parent).iterdir():
                    link = folder / parent / entry.name
                    if not link.exists() and entry.name not in (".git", "__pycache__"):
                        link.symlink_to(entry)


class Revision(Tree):
    """The files of one commit."""

    def __init__(self, repository: Repository, commit: str) -> None:
        self.commit = commit
        self._repository = repository
        self._blobs = repository.blobs(commit)
        self._contents: dict[str, bytes] = {}

    def exists(self, path: str) -> bool:
        return path in self._blobs

    def read(self, path: str) -> bytes:
        return self.read_all([path])[path]

    def read_all(self, paths: Collection[str]) -> dict[str, bytes]:
        self._fetch(paths)
        followed = {path: self._followed(path) for path in paths}
        self._fetch(followed.values())
        return {path: self._contents[followed[path]] for path in paths}

    def _fetch(self, paths: Iterable[str]) -> None:
        """Have git send, in one call, those of these blobs that it has not sent yet."""
        missing = {path: self._blobs[path] for path in paths if path not in self._contents}
        if missing:
            contents = self._repository.contents(missing.values())
            self._contents.update(zip(missing, contents, strict=True))

    def _followed(self, path: str) -> str:
        """The file that a link points to, if the commit has it. Otherwise `path` itself."""
        target = self.link_target(path)
        if target in self._blobs and not self._blobs[target].is_link:
            return target
        return path

    def link_target(self, path: str) -> str | None:
        if not self._blobs[path].is_link:
            return None
        self._fetch([path])
        return _beside(path, os.fsdecode(self._contents[path]))

    def paths(self) -> Iterable[str]:
        return self._blobs

    def export(self, folder: Path, sources: Mapping[str, bytes]) -> None:
        """Write out what these sources could load: all Python, and the small files near them.

        Each of `sources` that the commit has is written with the content given here.
        """
        nearby = {_folder_of(path) for path in sources}
        below = tuple(f"{parent}/" for parent in nearby if parent)

        def is_wanted(path: str) -> bool:
            if path in sources or path.endswith(".py"):
                return True
            is_near = path.startswith(below) or _folder_of(path) in nearby
            return is_near and self._blobs[path].size <= _NEIGHBOUR_LIMIT_BYTES

        wanted = [path for path in self._blobs if is_wanted(path)]
        contents = {**self.read_all([path for path in wanted if path not in sources]), **sources}
        with files.naming(folder):
            for parent in {_folder_of(path) for path in wanted}:
                (folder / parent).mkdir(parents=True, exist_ok=True)
            for path in wanted:
                target = folder / path
                target.write_bytes(contents[path])
                if self._blobs[path].is_executable:
                    target.chmod(0o755)
            # Built extensions, generated files and submodules are the same for both sides.
            for path in self._repository.outside_commits():
                link = folder / path
                if link.parent.is_dir() and not link.exists() and link.name != "__pycache__":
                    link.symlink_to(self._repository.root / path)


def _folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def _beside(path: str, target: str) -> str | None:
    joined = os.path.normpath(PurePosixPath(path).parent / target)
    return None if joined.startswith(("/", "../")) else joined


def read_source(
    tree: Tree, file: str, patterns: Iterable[str] = (), nvcc_flags: Sequence[str] = ()
) -> dict[str, bytes]:
    """`file`, the files that match `patterns`, and all that they import or include."""
    return dict(sorted(scan_source(tree, file, patterns, nvcc_flags).items()))


def scan_source(
    tree: Tree, file: str, patterns: Iterable[str] = (), nvcc_flags: Sequence[str] = ()
) -> dict[str, bytes]:
    """The files of `read_source`, in the order of how many imports it takes to reach them."""
    folders = [_prefix(folder) for folder in import_folders(file, tree.exists)]
    pending = [file]
    if patterns:
        pending += tree.matching(patterns)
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
            if target := tree.link_target(path):
                related.append(target)
        unread = (path for path in dict.fromkeys(related) if path not in found)
        pending = [path for path in unread if tree.exists(path)]
    return found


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
