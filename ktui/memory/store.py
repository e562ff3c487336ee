"""Opening a kernel's memory file, to read it or to change it under its lock."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from ktui.errors import InputError, Refusal
from ktui.language import tr
from ktui.memory.document import Document
from ktui.memory.merge import merge
from ktui.memory.outline import UnresolvedConflict
from ktui.memory.parsing import read_entries
from ktui.model.memory import Memory
from ktui.storage import files

_LATEST_ENTRIES = 100
# A heading's start: `### D` for a decision, `### A` for a direction, and `#` for any other.
_HEADING = re.compile(r"\n(#+ [DA](?=\d)|#)")


def read_memory(path: Path) -> Memory:
    """What the memory file says. Raises InputError, with the line, if it cannot be trusted."""
    return _parse(path, files.read_text(path))


def read_latest(path: Path) -> Memory:
    """Read the file without the older entries of a long log, to have something to show at once.

    Its line numbers may be wrong, and nothing may be decided from it.
    """
    text = files.read_text(path)
    parts = []
    start = 0
    for kind, group in groupby(_HEADING.finditer(text), key=lambda heading: heading[1]):
        offsets = [heading.start() for heading in group]
        if kind != "#" and len(offsets) > _LATEST_ENTRIES:
            parts.append(text[start : offsets[0]])
            start = offsets[-_LATEST_ENTRIES]
    with suppress(InputError):
        return _parse(path, "".join([*parts, text[start:]]))
    return _parse(path, text)


@lru_cache(maxsize=2)
def _parse(path: Path, text: str) -> Memory:
    return read_entries(Document(path, text))


def locked(path: Path, patience_s: float | None = None) -> AbstractContextManager[int]:
    """Hold the memory file's lock. The value is the lock's file descriptor."""
    return files.locked(path.with_name(".lock"), patience_s)


class Edit:
    """A locked memory file: `memory` is what it said, and `document` is what it will say."""

    def __init__(self, path: Path, lock: int) -> None:
        self.lock = lock
        self.original = self._saved = files.read_text(path)
        self.memory = _parse(path, self.original)
        self.document = Document(path, self.original)

    def save(self) -> Memory:
        """Write the changes, and return what the file now says."""
        path, text = self.document.path, self.document.text
        # Parsing first means that no edit can leave a file that does not open.
        memory = _parse(path, text)
        if text == self._saved:
            return memory
        # An editor takes no lock, and may have saved meanwhile.
        try:
            merged = merge(path, self._saved, text, files.read_text(path))
            memory = _parse(path, merged)
        except UnresolvedConflict:
            raise Refusal(tr("{path} has just been edited. Try again.", path=path)) from None
        files.check_size(path, len(merged.encode()))
        files.write_atomically(path, merged)
        self._saved = text
        return memory


@contextmanager
def editing(path: Path) -> Iterator[Edit]:
    """Lock the memory file for an edit, and save the edit if the block succeeds."""
    # A missing or broken file is reported before a lock is made beside it.
    read_memory(path)
    with locked(path) as lock:
        edit = Edit(path, lock)
        yield edit
        edit.save()
