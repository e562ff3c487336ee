"""Remembering which libraries a kernel imports, so that a spare can have them ready next time."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import msgspec

from ktui.model.job import Imports
from ktui.runs.folder import Request
from ktui.storage.disk_cache import DiskCache

# Quicker imports are not worth another process.
_WORTH_PRELOADING_S = 0.3
_RECORDS = DiskCache("libraries", entries_per_folder=4)
# What a library does on import may depend on lines with these, and so on their running first.
_PREPARING = ("environ", "putenv", "sys.path")
_ALWAYS_USED = ("torch", "triton")


@dataclass(frozen=True)
class _Record:
    """`sources` are the kernel's own files, and `preparation` a hash of their preparing lines."""

    files: dict[str, str]
    sources: tuple[str, ...]
    preparation: str


class Libraries:
    """What is remembered of a kernel's imports from one run to the next.

    `files` has the file of each module that the kernel imported before, and still names.
    """

    def __init__(self, request: Request) -> None:
        self._request = request
        candidate = request.candidate
        # The operators of one package need much the same, so they share a record.
        folders = sorted({path.partition("/")[0] for path in candidate.frozen if "/" in path})
        owner = request.python, candidate.origin, folders or candidate.file
        self._key = hashlib.sha256(ascii(owner).encode()).hexdigest()[:24]
        self.files: dict[str, str] = {}
        with suppress(msgspec.DecodeError):
            record = msgspec.json.decode(_RECORDS.read(self._key) or b"", type=_Record)
            texts = self._texts(record.sources)
            if _preparation(texts) == record.preparation:
                self.files = _named(record.files, texts)

    def learn(self, imports: Imports, loaded: Iterable[str], were_preloaded: bool) -> None:
        """Take in what a worker had to import itself. `loaded` are the candidate's own files."""
        if imports.seconds < _WORTH_PRELOADING_S:
            return
        sources = tuple(path for path in loaded if path.endswith(".py"))
        texts = self._texts(sources)
        needed = _named(imports.files, texts)
        self.files = self.files | needed if were_preloaded else needed
        record = _Record(self.files, sources, _preparation(texts))
        # A file's name may not be UTF-8.
        with suppress(UnicodeError):
            _RECORDS.write(self._key, msgspec.json.encode(record))

    def _texts(self, sources: Iterable[str]) -> set[str]:
        """Today's source. A package loads files that no scan of its imports has frozen."""
        request = self._request
        programs = filter(None, (request.spec, request.candidate, request.baseline))
        texts = {text for program in programs for text in program.frozen.values()}
        for path in set(sources) - request.candidate.frozen.keys():
            with suppress(OSError):
                texts.add(Path(request.candidate.root, path).read_text(errors="replace"))
        return texts


def _preparation(texts: set[str]) -> str:
    lines: set[str] = set()
    # Whole texts are searched first, as few of a large package's files have such a line.
    for word, text in product(_PREPARING, texts):
        if word in text:
            lines.update(line for line in text.split("\n") if word in line)
    return hashlib.sha256(ascii(sorted(lines)).encode()).hexdigest()


def _named(modules: Mapping[str, str], texts: set[str]) -> dict[str, str]:
    """The modules of the packages that the source names, which keeps a dropped import dropped."""

    @cache
    def is_named(package: str) -> bool:
        return package in _ALWAYS_USED or any(package in text for text in texts)

    return {name: path for name, path in modules.items() if is_named(name.partition(".")[0])}
