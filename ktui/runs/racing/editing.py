"""From a setting to the source that it stands for. What is raced is what is later written."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from ktui.model.knobs import KnobSetting
from ktui.runs.start.staging import Snapshot
from ktui.source.knobs.finding import Knobs

Source = Mapping[str, bytes]


class Editor:
    """Edits today's source. `files` has the whole source that each `--variant` file leads to."""

    def __init__(self, today: Snapshot, files: Mapping[str, Source]) -> None:
        self.today = today
        self._files = files
        self.knobs = cache(self._find_knobs)

    def _source(self, file: str | None) -> Source:
        return self.today.source if file is None else self._files[file]

    def _find_knobs(self, file: str | None) -> Knobs:
        return Knobs(self._source(file), self.today.file, self.today.function)

    def edited(self, setting: KnobSetting, keep_lines: bool = False) -> Snapshot:
        """Return the kernel with this edit. With `keep_lines`, no other line moves."""
        source = dict(self._source(setting.file))
        if setting.values or setting.lists:
            source |= self.knobs(setting.file).edited(setting, keep_lines)
        return replace(self.today, source=source)

    def changes(self, edited: Snapshot) -> dict[str, bytes]:
        """Return those of today's files that an edit has changed."""
        today = self.today.source
        return {path: new for path, new in edited.source.items() if today.get(path, new) != new}
