"""Reading and writing stored files: atomic, locked, versioned, and with errors that name them."""

import codecs
import errno
import fcntl
import glob
import os
import secrets
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from ktui.errors import InputError
from ktui.language import tr

T = TypeVar("T")

FORMAT = 1
"""The version that every stored file carries."""

CONFIG_NAME = "ktui.toml"
_SIZE_LIMIT_MB = 64
_LOCK_POLL_S = 0.02
_NO_HARD_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS)


class Busy(InputError):
    """Somebody held a lock for longer than the caller would wait."""


def state_folder() -> Path:
    """Where what belongs to the user, and not to a project, is kept."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "ktui")


def check_format(path: Path, version: int) -> None:
    """Refuse a file from a later ktui, before anything could write to it."""
    if version > FORMAT:
        raise InputError(
            tr(
                "{path} has format {found}, but this ktui reads up to {known}. Upgrade ktui.",
                path=path,
                found=version,
                known=FORMAT,
            )
        )


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turn an operating system error into one that names `path` and the cause."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error


@contextmanager
def refusing_deep_nesting(path: Path | str) -> Iterator[None]:
    """Turn the overflow of a reader's stack into an error that names the file that it read."""
    try:
        yield
    except RecursionError:
        raise InputError(tr("{path} is nested too deeply to read.", path=path)) from None


def check_size(path: Path, size: int) -> None:
    """Refuse a file that is too large to read whole."""
    if size > _SIZE_LIMIT_MB << 20:
        raise InputError(tr("{path} is larger than {limit} MB.", path=path, limit=_SIZE_LIMIT_MB))


def confined(path: Path) -> Path:
    """The real path. Raises if a link in a project leads out of it, or into its git directory.

    Links come with a clone, and must not turn a write of ktui's into one to any file of the user's.
    """
    path = path.absolute()
    target = Path(os.path.realpath(path))
    if target == path:
        return target
    for link in filter(Path.is_symlink, (path, *path.parents)):
        root = next(filter(_is_project, link.parents), None)
        if root and not _is_in_working_tree(target, root.resolve()):
            raise InputError(tr("{path} is a link that leads out of the project.", path=link))
    return target


def _is_in_working_tree(path: Path, root: Path) -> bool:
    return path.is_relative_to(root) and ".git" not in path.relative_to(root).parts


def _is_project(folder: Path) -> bool:
    if not os.path.lexists(folder / CONFIG_NAME):
        return False
    return any((each / ".git").exists() for each in (folder, *folder.parents))


def read_bytes(path: Path) -> bytes:
    """The file's content. Raises an error that names it if it is unreadable or too large."""
    with naming(path):
        status = path.stat()
        if not (stat.S_ISREG(status.st_mode) and status.st_size):
            confined(path)  # A device, a pipe or a file of /proc may never end.
        check_size(path, status.st_size)
        return path.read_bytes()


def read_text(path: Path) -> str:
    """The file's UTF-8 text, with its byte order mark and line endings as they are."""
    confined(path)
    content = read_bytes(path)
    try:
        text = content.decode()
    except UnicodeDecodeError as error:
        bad_offset = error.start
    else:
        bad_offset = content.find(b"\0")
        if bad_offset < 0:
            return text
    line = content.count(b"\n", 0, bad_offset) + 1
    raise InputError(tr("{path}:{line}: not UTF-8 text. Save it as UTF-8.", path=path, line=line))


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace the file in one step, keeping its permissions and any link to it."""
    with naming(path):
        target = confined(path)
        with draft_beside(target) as draft:
            _write(draft, content.encode() if isinstance(content, str) else content)
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)


def write_once(path: Path, content: bytes) -> bool:
    """Make the file in one step, unless there is one. Return whether this call made it.

    The file system decides, and not a look beforehand: NFS goes on saying that there is no such
    file for up to a minute after another machine has made it.
    """
    with naming(path):
        target = confined(path)
        with draft_beside(target) as draft:
            _write(draft, content)
            return _link(draft, target)


def _link(draft: Path, target: Path) -> bool:
    try:
        os.link(draft, target)
    except FileExistsError:
        # NFS sends a request again if the reply is lost, and then finds its own link in the way.
        return draft.stat().st_nlink > 1
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        # A project may lie on FAT or in a virtual machine's shared folder, where looking must do.
        if target.exists():
            return False
        draft.replace(target)
    return True


def _write(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def sync(path: Path) -> None:
    """Wait until the file is on the disk. A link has no content to wait for."""
    if not path.is_symlink():
        with path.open("rb") as file:
            os.fsync(file.fileno())


@contextmanager
def draft_beside(target: Path) -> Iterator[Path]:
    """Name a file that can be renamed to `target`. It is deleted unless that is done."""
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)
    # So that writes outlast a power cut in their order. Some file systems cannot promise it.
    with suppress(OSError):
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def remove(path: Path) -> None:
    """Delete the file, or the link itself, if it is there."""
    with naming(path):
        (confined(path.parent) / path.name).unlink(missing_ok=True)


def remove_drafts(path: Path) -> None:
    """Clear away what a killed write to `path` left beside it."""
    for draft in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.tmp"):
        remove(draft)


@contextmanager
def locked(path: Path, patience_s: float | None = None) -> Iterator[int]:
    """Hold the lock file at `path`, waiting for ever unless there is a `patience_s`.

    If this process dies, the lock lasts as long as any child that was given the descriptor.
    """
    with naming(path):
        # A colleague's lock file may be read-only to us, which is enough on a local disk.
        is_theirs = path.exists() and not os.access(path, os.W_OK)
        lock = confined(path).open("rb" if is_theirs else "ab")
    with lock:
        with naming(path):
            _acquire(path, lock.fileno(), patience_s)
        try:
            yield lock.fileno()
        finally:
            # Closing is not enough: a daemon that a git hook started has the descriptor too.
            fcntl.flock(lock, fcntl.LOCK_UN)


def _acquire(path: Path, lock: int, patience_s: float | None) -> None:
    if patience_s is None:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return
    deadline = time.monotonic() + patience_s
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        if time.monotonic() >= deadline:
            raise Busy(tr("{path} is locked.", path=path))
        time.sleep(_LOCK_POLL_S)


class _Versioned(msgspec.Struct):
    format: int


def read_json(path: Path, kind: type[T]) -> T:
    """Decode a stored JSON file into the dataclass `kind`."""
    confined(path)
    return decode_json(path, read_bytes(path).removeprefix(codecs.BOM_UTF8), kind)


def decode_json(path: Path, content: bytes, kind: type[T]) -> T:
    """The same for content that has been read from `path`."""
    try:
        with refusing_deep_nesting(path):
            check_format(path, msgspec.json.decode(content, type=_Versioned).format)
            return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}") from error


def write_json(path: Path, record: object) -> None:
    """Store a dataclass, in place of any earlier one."""
    write_atomically(path, as_json(record))


def as_json(record: object) -> bytes:
    """Encode a dataclass with one top-level field a line, which keeps diffs short."""
    fields = {"format": FORMAT, **msgspec.to_builtins(record)}
    lines = [b' "%b": %b' % (name.encode(), msgspec.json.encode(fields[name])) for name in fields]
    return b"{\n%b\n}\n" % b",\n".join(lines)
