"""The loop as typed functions, which the app, the command line and scripts all call.

    from ktui import api

    kernel = api.open_project().kernel("softmax")
    evidence = api.bench(kernel).wait()
    api.propose(kernel, "Fuse the passes", evidence=[evidence.id], expect=20)

The names in `__all__` are a promise to scripts, and docs/api.md describes them. The modules of this
package also hold what only ktui's own front ends need, and that may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Applied",
    "Decided",
    "InputError",
    "Kernel",
    "KernelStatus",
    "KtuiError",
    "Outcome",
    "Preview",
    "Progress",
    "Project",
    "Race",
    "RaceHandle",
    "Recalled",
    "Refusal",
    "Review",
    "Run",
    "RunHandle",
    "Undone",
    "abandon",
    "add_profile",
    "apply_winner",
    "bench",
    "case_table",
    "change",
    "check",
    "collect_profile",
    "compare",
    "decide",
    "find_race",
    "find_run",
    "history_table",
    "init",
    "open_project",
    "preview",
    "profile_table",
    "propose",
    "race_table",
    "recall",
    "resume_race",
    "review",
    "scan",
    "status",
    "tune",
    "undo",
]

_MODULES = {
    "ktui.api.projects": ("open_project", "init", "Project", "Kernel"),
    "ktui.api.kernel_status": ("status", "KernelStatus"),
    "ktui.api.profiles": ("add_profile",),
    "ktui.api.hypotheses": ("recall", "propose", "Recalled"),
    "ktui.api.measuring": ("compare", "check", "bench", "scan", "collect_profile"),
    "ktui.api.runs": ("find_run", "RunHandle"),
    "ktui.api.decisions": (
        *("change", "review", "preview", "decide", "undo", "abandon"),
        *("Review", "Preview", "Decided", "Undone"),
    ),
    "ktui.api.tables": ("history_table", "case_table", "profile_table", "race_table"),
    "ktui.api.tuning": (
        *("tune", "find_race", "resume_race", "apply_winner"),
        *("RaceHandle", "Applied"),
    ),
    "ktui.errors": ("KtuiError", "InputError", "Refusal"),
    "ktui.model.memory": ("Outcome",),
    "ktui.model.progress": ("Progress",),
    "ktui.model.race": ("Race",),
    "ktui.model.run": ("Run",),
}

if TYPE_CHECKING:
    from ktui.api.decisions import (
        Decided,
        Preview,
        Review,
        Undone,
        abandon,
        change,
        decide,
        preview,
        review,
        undo,
    )
    from ktui.api.hypotheses import Recalled, propose, recall
    from ktui.api.kernel_status import KernelStatus, status
    from ktui.api.measuring import bench, check, collect_profile, compare, scan
    from ktui.api.profiles import add_profile
    from ktui.api.projects import Kernel, Project, init, open_project
    from ktui.api.runs import RunHandle, find_run
    from ktui.api.tables import case_table, history_table, profile_table, race_table
    from ktui.api.tuning import Applied, RaceHandle, apply_winner, find_race, resume_race, tune
    from ktui.errors import InputError, KtuiError, Refusal
    from ktui.model.memory import Outcome
    from ktui.model.progress import Progress
    from ktui.model.race import Race
    from ktui.model.run import Run
else:

    def __getattr__(name: str) -> object:
        """Import a name on first use, so that a command loads only the step that it takes."""
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'ktui.api' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
