"""A kernel's recorded profiles: a small file each for git, and raw files that it ignores."""

from dataclasses import replace
from pathlib import Path

from ktui.errors import InputError
from ktui.model import ids
from ktui.model.evidence import ProfileRecord
from ktui.storage import files


class Records:
    """The profiles in one kernel's folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def ids(self) -> list[str]:
        """The profiles' ids, oldest first."""
        names = (path.stem for path in self._folder.glob("P*.json") if ids.is_id(path.stem))
        return sorted(names, key=lambda name: (ids.number(name), name))

    def new_id(self) -> str:
        """An id that no profile here has."""
        return ids.new_id("P", self.ids())

    def path(self, profile_id: str) -> Path:
        """The file of a profile's record."""
        return self._folder / f"{profile_id}.json"

    def raw_folder(self, profile_id: str) -> Path:
        """The folder for a profiler's own files."""
        return self._folder / "raw" / profile_id

    def make_raw_folder(self, profile_id: str) -> Path:
        """Create that folder, and have git ignore it."""
        folder = self.raw_folder(profile_id)
        files.write_atomically(folder.with_name(".gitignore"), "*\n")
        with files.naming(folder):
            folder.mkdir()
        return folder

    def read(self, profile_id: str) -> ProfileRecord:
        """The record with that id. Raises if it is missing or damaged."""
        return replace(files.read_json(self.path(profile_id), ProfileRecord), id=profile_id)

    def readable(self) -> tuple[ProfileRecord, ...]:
        """All records but the damaged ones, which are reported when asked for by id."""
        found = []
        for profile_id in self.ids():
            try:
                found.append(self.read(profile_id))
            except InputError:
                continue
        return tuple(found)

    def write(self, record: ProfileRecord) -> ProfileRecord:
        """Store the record, and return it."""
        files.write_json(self.path(record.id), record)
        return record
