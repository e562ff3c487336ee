"""Answers about source that are slow to work out, kept on disk under all that decides them."""

import hashlib
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from ktui import __version__
from ktui.storage.disk_cache import DiskCache

T = TypeVar("T")

_ANSWERS = DiskCache("answers", entries_per_folder=32)
_ENTRY_LIMIT_BYTES = 32 << 10


def code_version(paths: Iterable[Path]) -> str:
    """A hash of the files of ktui that work an answer out, and of the Python that runs them."""
    digest = hashlib.sha256(f"{__version__} {sys.version}".encode())
    for path in sorted(paths):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def cached(kind: type[T], content: bytes, context: tuple[str, ...], work: Callable[[], T]) -> T:
    """What `work` returns for `content`. `context` names everything else that decides it."""
    key = hashlib.sha256(ascii(context).encode() + content).hexdigest()
    with suppress(msgspec.DecodeError):
        if (stored := _ANSWERS.read(key)) is not None:
            return msgspec.json.decode(stored, type=kind)
    answer = work()
    # A file's name may not be UTF-8.
    with suppress(UnicodeError):
        if len(encoded := msgspec.json.encode(answer)) <= _ENTRY_LIMIT_BYTES:
            _ANSWERS.write(key, encoded)
    return answer
