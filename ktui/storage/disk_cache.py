"""Bytes kept under `~/.cache/ktui`, by a hash of all that decides them.

An entry is one file that starts with a checksum of its key and its content. One that is damaged or
half written counts as missing, so there is no lock. Any entry may be deleted at any time.
"""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_CHECKSUM_BYTES = hashlib.sha256().digest_size
# RuntimeError is for a user without a home.
_UNUSABLE = (OSError, RuntimeError)


def cache_home() -> Path:
    """The folder of all that ktui caches for this user."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ktui")


@dataclass(frozen=True)
class DiskCache:
    """One named cache.

    An entry lies in one of 256 folders, and a write lists only its own folder to make room.
    """

    name: str
    entries_per_folder: int

    def read(self, key: str) -> bytes | None:
        """The entry's content, or None if it is missing or damaged."""
        try:
            path = self._path(key)
            entry = path.read_bytes()
        except _UNUSABLE:
            return None
        checksum, content = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
        if checksum != _checksum(key, content):
            return None
        with suppress(OSError):
            os.utime(path)  # The entries that were used longest ago make room first.
        return content

    def write(self, key: str, content: bytes) -> None:
        """Store the entry, unless the folder cannot be written."""
        with suppress(*_UNUSABLE):
            path = self._path(key)
            path.parent.mkdir(parents=True, exist_ok=True)
            newest_first = sorted(path.parent.iterdir(), key=lambda each: -each.stat().st_mtime_ns)
            for old in newest_first[self.entries_per_folder - 1 :]:
                old.unlink(missing_ok=True)
            path.write_bytes(_checksum(key, content) + content)

    def _path(self, key: str) -> Path:
        return cache_home() / f"{self.name}/{key[:2]}/{key[2:]}"


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()
