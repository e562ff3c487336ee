"""Listings and samples on disk, beside the runs that name them.

Every save can make a new listing, so git ignores them and the oldest are deleted. Those that a
decision or a profile cites move to `cited/`, which git tracks.
"""

import gzip
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from ktui.errors import InputError
from ktui.model.code import InstructionCounts, Listing
from ktui.storage import files

T = TypeVar("T")
SamplesByCode = dict[str, tuple[InstructionCounts, ...]]

_SUFFIX = ".json.gz"
_NAME = re.compile(r"[\w-]+")
_UNCITED_KEPT = 400
_MOST_BYTES = 256 << 20


@dataclass(frozen=True)
class _Samples:
    by_code: SamplesByCode


class CodeStore:
    """The folder `code` within a folder of runs."""

    def __init__(self, runs_folder: Path) -> None:
        self._folder = runs_folder / "code"
        self._cited = self._folder / "cited"

    def has(self, listing_id: str) -> bool:
        """Whether a listing is on this machine."""
        return self._find(listing_id) is not None

    def read(self, listing_id: str) -> Listing | None:
        """Return a listing, or None if it is not on this machine. Raises if it is damaged."""
        return self._read(listing_id, Listing)

    def write(self, listing_id: str, listing: Listing) -> None:
        """Store a listing, and delete the oldest of those that nothing cites."""
        ignored = self._folder / ".gitignore"
        if not ignored.exists():
            files.write_atomically(ignored, "/*\n!/cited/\n")
        _write(self._folder / (listing_id + _SUFFIX), listing)
        with suppress(OSError):  # Another run may be deleting them too.
            paths = sorted(self._folder.glob("*" + _SUFFIX), key=lambda path: path.stat().st_mtime)
            for path in paths[:-_UNCITED_KEPT]:
                path.unlink()

    def cite(self, listing_ids: Iterable[str]) -> None:
        """Keep these listings for good, and where git sees them."""
        for listing_id in listing_ids:
            path = self._find(listing_id)
            if path and path.parent != self._cited:
                with files.naming(self._cited):
                    files.confined(self._cited).mkdir(exist_ok=True)
                    path.replace(self._cited / path.name)

    def read_samples(self, profile_id: str) -> SamplesByCode:
        """Return what a profile counted for each instruction, by the hash of the code."""
        samples = self._read(profile_id, _Samples)
        return samples.by_code if samples else {}

    def write_samples(self, profile_id: str, samples: SamplesByCode) -> None:
        """Store those counts."""
        _write(self._cited / (profile_id + _SUFFIX), _Samples(samples))

    def _find(self, name: str) -> Path | None:
        if not _NAME.fullmatch(name):
            return None
        paths = (folder / (name + _SUFFIX) for folder in (self._cited, self._folder))
        return next(filter(Path.exists, paths), None)

    def _read(self, name: str, kind: type[T]) -> T | None:
        path = self._find(name)
        if path is None:
            return None
        try:
            with files.naming(path), gzip.open(files.confined(path)) as file:
                return files.decode_json(path, file.read(_MOST_BYTES), kind)
        except (EOFError, zlib.error) as error:
            raise InputError(f"{path}: {error}") from error


def _write(path: Path, record: object) -> None:
    fields = {"format": files.FORMAT, **msgspec.to_builtins(record)}
    files.write_atomically(path, gzip.compress(msgspec.json.encode(fields), 6, mtime=0))
