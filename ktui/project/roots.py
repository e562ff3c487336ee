"""Where a project, its git repository and ktui's private folder are, found without starting git."""

import os
from pathlib import Path
from urllib.parse import quote

from ktui.storage import files


def repository_root(start: Path) -> Path | None:
    """The top of the git working tree around `start`."""
    start = start.resolve()
    return next((each for each in (start, *start.parents) if (each / ".git").exists()), None)


def project_root(start: Path) -> Path | None:
    """The nearest folder with a `ktui.toml` in the working tree around `start`, or else its top."""
    start = start.resolve()
    top = repository_root(start)
    if top is None:
        return None
    within = (each for each in (start, *start.parents) if each.is_relative_to(top))
    return next((each for each in within if (each / files.CONFIG_NAME).exists()), top)


def prefix_of(root: Path) -> str:
    """The path from the top of the working tree to `root`, such as `team/`. Empty at the top."""
    top = repository_root(root)
    if top is None or top == root.resolve():
        return ""
    return f"{root.resolve().relative_to(top)}/"


def git_folder(root: Path) -> Path:
    """The git directory of this working tree. A linked working tree has one of its own."""
    top = repository_root(root) or root
    folder = top / ".git"
    if folder.is_file():
        folder = top / os.fsdecode(files.read_bytes(folder)).removeprefix("gitdir:").strip()
    return folder.resolve()


def private_folder(root: Path) -> Path:
    """The project's folder in the git directory, which no clone or pull can fill."""
    folder = git_folder(root) / "ktui"
    if prefix := prefix_of(root):
        return folder / "projects" / quote(os.fsencode(prefix.rstrip("/")), safe="")
    return folder
