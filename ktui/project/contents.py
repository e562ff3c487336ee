"""A file's exact bytes and kind: reading them, keeping them, and replacing them safely."""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from enum import StrEnum
from pathlib import Path

from ktui.storage import files


class FileMode(StrEnum):
    """The kinds of file that git tells apart, by its names for them."""

    PLAIN = "100644"
    EXECUTABLE = "100755"
    LINK = "120000"


@dataclass(frozen=True)
class Content:
    """A file as a working tree holds it. A link's `data` is its target."""

    data: bytes
    mode: FileMode = FileMode.PLAIN
    permissions: int | None = field(default=None, compare=False)
    """Known only for a file that was read from a disk."""

    @property
    def is_link(self) -> bool:
        return self.mode is FileMode.LINK


def are_alike(one: Content | None, other: Content | None) -> bool:
    """Whether two files are the same but for their line endings, which git may convert."""
    if one is None or other is None:
        return one is other
    is_same_text = one.data.replace(b"\r\n", b"\n") == other.data.replace(b"\r\n", b"\n")
    return is_same_text and one.mode is other.mode


def renamed_among(others: Mapping[str, Content | None], content: Content | None) -> str | None:
    """The one of `others` that shares most of this file's lines, as git tells a rename."""
    if content is None:
        return None
    lines = content.data.splitlines()
    shares = {
        path: SequenceMatcher(None, other.data.splitlines(), lines).quick_ratio()
        for path, other in sorted(others.items())
        if other
    }
    return max(
        (path for path in shares if shares[path] > 0.5), key=shares.__getitem__, default=None
    )


def text_of(content: Content | None) -> str:
    """The file as UTF-8, whatever its bytes. Empty if there is no file."""
    return content.data.decode(errors="replace") if content else ""


def read_content(path: Path) -> Content | None:
    """Read a file, or a link itself. Returns None where there is neither."""
    with files.naming(path):
        if path.is_symlink():
            return Content(os.fsencode(os.readlink(path)), FileMode.LINK)  # noqa: PTH115
        if not path.is_file():
            return None
        permissions = stat.S_IMODE(path.stat().st_mode)
    mode = FileMode.EXECUTABLE if permissions & stat.S_IXUSR else FileMode.PLAIN
    return Content(files.read_bytes(path), mode, permissions)


def create(path: Path, content: Content) -> None:
    """Make a file where there is none yet, with its folders."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if content.is_link:
        path.symlink_to(os.fsdecode(content.data))
        return
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, _limit(content))) as file:
        file.write(content.data)
    if content.permissions is not None:
        path.chmod(content.permissions)


def _limit(content: Content) -> int:
    """The most permissions that a new file may get, before the umask."""
    if content.permissions is not None:
        return content.permissions
    return 0o777 if content.mode is FileMode.EXECUTABLE else 0o666


class SavedMeanwhile(Exception):
    """A file that was to be replaced has just been saved, and is left as it was saved."""


def swap(root: Path, path: str, old: Content | None, new: Content | None) -> None:
    """Replace `old` by `new` in one step, where None is no file. A link is never followed.

    Raises SavedMeanwhile if the file is not `old`. An editor takes no lock, so the file is compared
    at the last moment, and is held open to see whether anything was written to it even then.
    """
    target = files.confined((root / path).parent) / Path(path).name
    with files.naming(target), files.draft_beside(target) as draft:
        if new:
            create(draft, _with_permissions_of(old, new))
            files.sync(draft)
        is_regular = old is not None and not old.is_link and target.is_file()
        with open(target if is_regular else os.devnull, "rb") as replaced:  # noqa: PTH123
            if read_content(target) != old:
                raise SavedMeanwhile
            if new:
                draft.replace(target)
            else:
                target.unlink(missing_ok=True)
            last_text = replaced.read()
    if is_regular and old and last_text != old.data:
        files.write_atomically(target, last_text)
        raise SavedMeanwhile
    if new is None:
        _remove_empty_folders(root, target.parent)


def _with_permissions_of(old: Content | None, new: Content) -> Content:
    """A file keeps its permissions, unless it changes in being executable, which git tracks."""
    if old and old.mode is new.mode:
        return Content(new.data, new.mode, old.permissions)
    return new


def _remove_empty_folders(root: Path, folder: Path) -> None:
    """As git does. Python would take an empty folder for a package."""
    with suppress(OSError):
        while folder != root and folder != Path.cwd():
            folder.rmdir()
            folder = folder.parent


@dataclass(frozen=True)
class Shelf:
    """Copies of files, kept under their own paths in a folder."""

    folder: Path

    def put(self, path: str, content: Content | None, *, durably: bool = False) -> None:
        """Keep a copy. With `durably`, it is on the disk before this returns."""
        if content is None:
            return
        copy = self.folder / path
        with files.naming(copy):
            copy.unlink(missing_ok=True)
            create(copy, content)
            if durably:
                files.sync(copy)

    def get(self, path: str) -> Content | None:
        """The copy, or None if there was no such file."""
        return read_content(self.folder / path)
