"""Opening a project, and adding kernels to it."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from ktui.api.arguments import AnyPath, checks_arguments, converted, existing_folder
from ktui.errors import InputError
from ktui.language import Language, tr
from ktui.loop.edits.journal import recover
from ktui.project import config
from ktui.project.config import Kernel, Project
from ktui.project.overrides import Overrides
from ktui.project.roots import project_root
from ktui.project.trees import WorkingTree

__all__ = [
    "Kernel",
    "Overrides",
    "Project",
    "find_project",
    "init",
    "kernel_names",
    "open_project",
    "require_project",
    "settle",
]

_LOCK_PATIENCE_S = 3


@checks_arguments
def open_project(folder: AnyPath = ".") -> Project:
    """Read the nearest `ktui.toml` in the git repository around `folder`.

    From then on ktui's messages are in the project's language. A decision that was interrupted is
    finished or undone first, with a warning.
    """
    project = require_project(existing_folder(folder))
    settle(project, warnings.warn)
    return project


def require_project(folder: Path) -> Project:
    """Read the project around `folder` and take its language, but change none of its files."""
    try:
        project = config.load_project(folder)
    except InputError:
        _refuse_naming_projects_below(folder)
        raise
    config.adopt_language(project)
    return project


def _refuse_naming_projects_below(folder: Path) -> None:
    root = project_root(folder)
    if root is None or (root / config.CONFIG_NAME).exists():
        return
    if others := WorkingTree(root).matching([f"*/{config.CONFIG_NAME}"]):
        raise InputError(
            tr(
                "{path} is in no project. Go to the folder of one of these: {files}.",
                path=folder,
                files=", ".join(others),
            )
        )


def find_project(folder: Path) -> Project | None:
    """Do as `require_project`, but return None where there is no `ktui.toml`."""
    project = config.find_project(folder)
    if project:
        config.adopt_language(project)
    return project


def settle(project: Project, say: Callable[[str], None]) -> None:
    """Finish or undo each decision that was interrupted, and `say` what became of it."""
    for kernel in project.kernels:
        recovery = recover(kernel, _LOCK_PATIENCE_S)
        if recovery:
            say(recovery.text)


def kernel_names(folder: Path) -> list[str]:
    """List the kernels around `folder`, for completion. A broken project has none."""
    with suppress(InputError):
        return [kernel.name for kernel in config.load_project(folder).kernels]
    return []


@checks_arguments
def init(
    name: str,
    *,
    entry: str,
    spec: AnyPath,
    folder: AnyPath = ".",
    language: Literal["en", "zh"] | Language | None = None,
    problem: Mapping[str, object] | None = None,
    here: bool = False,
) -> Kernel:
    """Add a kernel, with a memory file, to the git repository around `folder`.

    `entry` is `FILE:FUNCTION`. It and `spec` are relative to `folder`. `problem` has the keys of
    a kernel's `problem` table in `ktui.toml`. With `here`, that file goes in `folder` itself.
    """
    # Imported here, as every command opens a project and few add to it.
    from ktui.loop.setup import init_kernel

    return init_kernel(
        existing_folder(folder),
        name,
        entry,
        str(Path(spec)),
        Language(language) if language else None,
        converted(problem or {}, Overrides, "problem"),
        here,
    )
