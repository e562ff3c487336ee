"""Answers about source that are slow to work out, kept on disk under all that decides them.

An entry is one file that starts with a checksum of its key and its answer. One that is damaged or
half written counts as missing, so there is no lock. Any entry may be deleted at any time.
"""

import hashlib
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from ktui import __version__

T = TypeVar("T")

# An entry lies in one of 256 folders, and a write lists only its own folder to make room.
_ENTRIES_PER_FOLDER = 32
_ENTRY_LIMIT_BYTES = 32 << 10
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def code_version(paths: Iterable[Path]) -> str:
    """A hash of the files of ktui that work an answer out, and of the Python that runs them."""
    digest = hashlib.sha256(f"{__version__} {sys.version}".encode())
    for path in sorted(paths):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def cached(kind: type[T], content: bytes, context: tuple[str, ...], work: Callable[[], T]) -> T:
    """What `work` returns for `content`. `context` names everything else that decides it."""
    key = hashlib.sha256(ascii(context).encode() + content).hexdigest()
    with suppress(OSError, RuntimeError, msgspec.DecodeError):
        if (stored := _read(key)) is not None:
            return msgspec.json.decode(stored, type=kind)
    answer = work()
    # RuntimeError is for a user without a home, and UnicodeError for a name that is not UTF-8.
    with suppress(OSError, RuntimeError, UnicodeError):
        _write(key, msgspec.json.encode(answer))
    return answer


def _path(key: str) -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(home, f"ktui/answers/{key[:2]}/{key[2:]}")


def _checksum(key: str, answer: bytes) -> bytes:
    return hashlib.sha256(key.encode() + answer).digest()


def _read(key: str) -> bytes | None:
    path = _path(key)
    entry = path.read_bytes()
    checksum, answer = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
    if checksum != _checksum(key, answer):
        return None
    with suppress(OSError):
        os.utime(path)  # The entries that were used longest ago make room first.
    return answer


def _write(key: str, answer: bytes) -> None:
    if len(answer) > _ENTRY_LIMIT_BYTES:
        return
    path = _path(key)
    path.parent.mkdir(parents=True, exist_ok=True)
    others = sorted(path.parent.iterdir(), key=lambda each: each.stat().st_mtime_ns, reverse=True)
    for old in others[_ENTRIES_PER_FOLDER - 1 :]:
        old.unlink(missing_ok=True)
    path.write_bytes(_checksum(key, answer) + answer)
