"""What the user has typed into a form, kept so that a dropped connection loses none of it."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path

from ktui.errors import InputError
from ktui.storage import files

FormValues = dict[str, str | list[str]]


@dataclass(frozen=True)
class Draft:
    """What was typed into a form. `topic` opens that again, and `basis` is what it was about."""

    kernel: str | None
    topic: tuple[str, ...]
    basis: str = ""
    values: FormValues = field(default_factory=dict)


class Drafts:
    """One user's drafts in one project. Failing to keep one never stops the form."""

    def __init__(self, root: Path) -> None:
        self._folder = files.state_folder() / "drafts" / _digest(os.fsencode(root))

    def _path(self, draft: Draft) -> Path:
        return self._folder / f"{_digest(repr(replace(draft, values={})).encode())}.json"

    def save(self, draft: Draft) -> None:
        with suppress(InputError, OSError, UnicodeError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            files.write_json(self._path(draft), draft)

    def drop(self, draft: Draft) -> None:
        with suppress(OSError):
            self._path(draft).unlink()

    def filled(self, blank: Draft) -> Draft | None:
        """The stored draft of the same form."""
        return _read(self._path(blank))

    def latest(self, kernel: str | None = None) -> Draft | None:
        with suppress(OSError):
            paths = sorted(self._folder.glob("*.json"), key=lambda path: -path.stat().st_mtime_ns)
            drafts = filter(None, map(_read, paths))
            return next((each for each in drafts if kernel in (None, each.kernel)), None)
        return None


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]


def _read(path: Path) -> Draft | None:
    try:
        return files.read_json(path, Draft)
    except InputError:
        return None
