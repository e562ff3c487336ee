"""A race's folder."""

from ktui.model.race import Race
from ktui.runs.job_folder import JobFolder
from ktui.storage import files


class RaceFolder(JobFolder):
    """The files through which a race is requested, followed, stopped, resumed and recorded."""

    KIND = "T"
    RECORD = "race.json"

    def read(self) -> Race:
        """Return the record of a race that has ended."""
        return files.read_json(self.record, Race)
