"""What the set-up forms and `ktui new` need besides `init`."""

from dataclasses import dataclass
from pathlib import Path

from ktui.loop.setup import commit_if_new, discover, require_repository, set_up
from ktui.project.config import Project
from ktui.source.lint.violations import Target

__all__ = ["SetupChoices", "commit_if_new", "set_up", "setup_choices"]


@dataclass(frozen=True)
class SetupChoices:
    """What the repository seems to hold. Each entry is `FILE:FUNCTION`."""

    entries: list[str]
    specs: list[str]
    target: Target


def setup_choices(root: Path, project: Project | None) -> SetupChoices:
    """Look for kernels that are not set up yet, and for specs."""
    entries, specs = discover(require_repository(root))
    if project is None:
        return SetupChoices(entries, specs, Target.CUDA)
    taken = {kernel.entry for kernel in project.kernels}
    free = [entry for entry in entries if entry not in taken]
    return SetupChoices(free, specs, Target(project.settings.target))
