"""A tree for each side to build in. The two differ only in the kernel's own source."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.model.job import Program
from ktui.project.contents import create
from ktui.project.repository import Repository
from ktui.project.roots import repository_root
from ktui.project.trees import Reverted
from ktui.runs.start.staging import Snapshot
from ktui.storage import files

_LIMIT_MB = 1024


def planted(side: Snapshot, candidate: Snapshot, root: Path, tree: Path) -> Program:
    """Copy the working tree at `root` to `tree`, and write this side's source over it."""
    if not side.root.is_relative_to(root):
        raise InputError(
            tr("{file} is not in {root}, where the program is.", file=side.file, root=root)
        )
    own = tree / side.root.relative_to(root)
    with files.naming(tree):
        _copy(root, tree)
        if side.exported and side.file == candidate.file:
            for path in candidate.source.keys() - side.source.keys():
                if _is_within(own / path, tree):
                    (own / path).unlink(missing_ok=True)
        if isinstance(side.revision, Reverted):
            _take_the_change_out(side.revision, own)
        # Written last, so that `make` finds it newer than anything that was built before.
        for path, content in side.source.items():
            if _is_within(own / path, tree):
                if (own / path).is_symlink():
                    (own / path).unlink()
                (own / path).parent.mkdir(parents=True, exist_ok=True)
                (own / path).write_bytes(content)
    file = str((own / side.file).relative_to(tree))
    return Program(str(tree), file, side.function, {}, str(root))


def _take_the_change_out(without: Reverted, folder: Path) -> None:
    """The change may hold files that no scan finds, such as a table that the build reads."""
    for path, content in without.replaced.items():
        (folder / path).unlink(missing_ok=True)
        if content:
            create(folder / path, content)


def _is_within(path: Path, tree: Path) -> bool:
    """A file in a linked folder is the working tree's own."""
    return path.parent.resolve().is_relative_to(tree.resolve())


def _copy(root: Path, tree: Path) -> None:
    tree.mkdir(parents=True)
    size_bytes = 0
    for path in list(_paths(root, tree)):
        source, target = root / path, tree / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink():
            real = source.resolve()
            stays_inside = real.is_relative_to(root)
            target.symlink_to(os.path.relpath(real, source.parent) if stays_inside else real)
        elif source.is_dir():
            target.symlink_to(source)  # A submodule is the same for both sides.
        elif source.is_file():
            size_bytes += source.stat().st_size
            if size_bytes > _LIMIT_MB << 20:
                raise InputError(
                    tr(
                        "{root} holds over {limit} MB, too much to copy for each side. "
                        "Have git ignore the data, and reach it through $KTUI_ROOT.",
                        root=root,
                        limit=_LIMIT_MB,
                    )
                )
            shutil.copy2(source, target)


def _paths(root: Path, tree: Path) -> Iterator[Path]:
    """Not what git ignores: both sides would then build into one folder, or reuse old objects."""
    if repository_root(root):
        yield from map(Path, Repository(root).visible_files())
        return
    for parent, folders, names in os.walk(root):
        visible = [name for name in folders if not name.startswith(".")]
        # The walk enters what is left in the list, which must not lead to the copy itself.
        folders[:] = [name for name in visible if not tree.is_relative_to(Path(parent, name))]
        links = (name for name in folders if Path(parent, name).is_symlink())
        yield from (Path(parent, name).relative_to(root) for name in (*names, *links))
