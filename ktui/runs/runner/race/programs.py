"""What a worker loads for a variant, and the run that confirms the winner."""

import difflib
import shutil
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from ktui.model.job import Program
from ktui.model.knobs import KnobSetting, KnobValue
from ktui.model.run import Run
from ktui.runs.folder import RunFolder
from ktui.runs.racing.editing import Editor
from ktui.runs.racing.folder import RaceFolder, RaceRequest
from ktui.runs.runner.conductor import Runner
from ktui.runs.start import spec_formats
from ktui.runs.start.process import locked_for_its_runner
from ktui.runs.start.staging import Snapshot


class Programs:
    """Today's version with one setting or another."""

    def __init__(self, folder: RaceFolder, request: RaceRequest) -> None:
        self._folder = folder
        self._request = request
        self._template = template = request.confirming
        self.today = today = template.candidate
        root, cuda = Path(today.origin), template.settings.cuda
        snapshot = Snapshot(root, today.file, today.function, request.source, cuda=cuda)
        self._editor = Editor(snapshot, request.files)
        self.has_value = cache(self._has_value)
        self._spec = Snapshot(
            root, template.run.spec.entry, "", request.spec_source, overrides=request.overrides
        )

    def is_today(self, setting: KnobSetting) -> bool:
        """Whether a setting changes nothing."""
        return not self._editor.changes(self._editor.edited(setting))

    def _has_value(self, knob: str, value: KnobValue) -> bool:
        """Whether a knob has this value today."""
        return self.is_today(KnobSetting({knob: value}))

    def caveats(self, setting: KnobSetting) -> tuple[str, ...]:
        """Say where a setting's edit may change more than the cases can measure."""
        return tuple(self._editor.knobs(setting.file).caveats(setting))

    def to_race(self, setting: KnobSetting, name: str) -> Program:
        """Return a variant. Its lines lie where today's do, so that they share Triton's cache."""
        edited = self._editor.edited(setting, keep_lines=True)
        # Python is loaded from the frozen text. A compiler reads the disk.
        if all(path.endswith(".py") for path in self._editor.changes(edited)):
            return replace(self._staged(edited, self._folder.exports), root=self.today.root)
        return self._written_out(edited, self._folder.exports / name)

    def _staged(self, side: Snapshot, out: Path) -> Program:
        return spec_formats.stage_side(self._spec, self._template.spec, side, out)

    def _written_out(self, side: Snapshot, out: Path) -> Program:
        shutil.rmtree(out, ignore_errors=True)
        return self._staged(replace(side, may_wait=True), out)

    def diff(self, setting: KnobSetting) -> str:
        """Return a setting's edit, in git's form."""
        lines = []
        for path, content in self._editor.changes(self._editor.edited(setting)).items():
            old, new = (
                each.decode(errors="replace").splitlines()
                for each in (self._request.source[path], content)
            )
            lines.append(f"diff --git a/{path} b/{path}")
            lines += difflib.unified_diff(old, new, f"a/{path}", f"b/{path}", n=2, lineterm="")
        return "".join(f"{line}\n" for line in lines)

    def confirm(self, setting: KnobSetting, started: Callable[[str], None]) -> Run:
        """Conduct an ordinary run of a setting against today's version. `started` gets its id."""
        template, edited = self._template, self._editor.edited(setting)
        folder = RunFolder.create(Path(self._request.runs_folder))
        run = replace(
            template.run,
            id=folder.id,
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            candidate=edited.version(template.run.candidate.commit),
        )
        with locked_for_its_runner(folder), folder.events.open("ab", buffering=0) as log:
            if self._folder.job:
                # So that it is seen to be going from other machines too.
                shutil.copy(self._folder.job_file, folder.job_file)
            candidate = self._written_out(edited, folder.exports / "candidate")
            request = replace(template, run=run, candidate=candidate, baseline=self.today)
            folder.write_request(request)
            started(folder.id)
            run = Runner(folder, request, log, also_cancelled_by=self._folder.cancel).run()
            folder.write(run)
        return run
