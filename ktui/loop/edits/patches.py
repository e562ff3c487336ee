"""The saved patches of discarded and shelved edits."""

import shlex
import time
from pathlib import Path

from ktui.errors import InputError, Refusal
from ktui.language import tr
from ktui.loop.edits.rewriting import rewrite
from ktui.loop.state import KernelState
from ktui.model import ids
from ktui.model.memory import Direction
from ktui.project.config import Kernel, inside
from ktui.project.contents import Shelf
from ktui.project.patching import patched
from ktui.project.repository import Repository
from ktui.project.roots import private_folder
from ktui.storage import files


def patch_path(kernel: Kernel, direction: Direction) -> Path | None:
    """Where a dead end's patch lies, if it has one."""
    return kernel.folder / inside(kernel.folder, direction.patch) if direction.patch else None


def patch_text(kernel: Kernel, direction: Direction) -> str:
    """Read a dead end's patch, to show it. It is empty if there is none."""
    path = patch_path(kernel, direction)
    return files.read_bytes(path).decode(errors="replace") if path else ""


def same_patch(state: KernelState) -> list[Direction]:
    """Find the abandoned directions whose edit the working tree makes again."""
    known = [each for each in state.memory.standing_directions if each.fingerprint]
    return [each for each in known if each.fingerprint == state.fingerprint]


def unacknowledged_repeats(state: KernelState) -> list[Direction]:
    """Find those repeated edits that the open hypothesis does not say it takes up."""
    hypothesis = state.memory.hypothesis
    named = (*hypothesis.retries, *hypothesis.differs_from) if hypothesis else ()
    return [each for each in same_patch(state) if each.id not in named]


def repeat_warning(direction: Direction) -> str:
    """Tell the user that an edit is this dead end's, and why that was dropped."""
    return tr(
        "This edit is the patch of {id} again ({idea}). It was dropped because: {reason}",
        id=direction.id,
        idea=direction.title,
        reason=direction.reason,
    )


def apply_patch(kernel: Kernel, typed_id: str) -> list[str]:
    """Bring back a dropped edit, by its direction or its decision. Returns the files it changed."""
    memory = KernelState.of(kernel).memory
    owners = {key: each for each in memory.directions for key in (each.id, each.decision) if key}
    found = ids.resolve(typed_id, owners)
    if found is None:
        raise InputError(tr("There is no abandoned direction {id}.", id=typed_id))
    path = patch_path(kernel, owners[found])
    if path is None:
        raise Refusal(tr("{id} has no saved patch.", id=found))
    patch, repository = files.read_bytes(path), Repository(kernel.root)
    try:
        rewrites = patched(repository, patch)
    except InputError as error:
        why = tr("{path} no longer applies, and nothing was changed. {why}", path=path, why=error)
        within = [f"--directory={repository.prefix}"] if repository.prefix else []
        command = shlex.join(["git", "apply", "--reject", *within, str(path)])
        advice = tr("To apply what fits, and do the rest by hand: {command}", command=command)
        raise Refusal(f"{why} {advice}") from error
    copies = Shelf(private_folder(kernel.root) / "overwritten" / f"{time.time_ns()}-{found}")
    changing = {
        inside(kernel.root, name): each
        for name, each in rewrites.items()
        if each.before != each.after
    }
    for name, each in changing.items():
        copies.put(name, each.before, durably=True)
    rewrite(repository, changing)
    return list(rewrites)
