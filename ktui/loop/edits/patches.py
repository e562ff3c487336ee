"""The saved patches of discarded and shelved edits."""

import os
from pathlib import Path

from ktui.errors import InputError, Refusal
from ktui.language import tr
from ktui.loop.state import KernelState
from ktui.model import ids
from ktui.model.memory import Direction
from ktui.project.config import Kernel, inside
from ktui.project.repository import Repository
from ktui.storage import files


def patch_path(kernel: Kernel, direction: Direction) -> Path | None:
    """Where a dead end's patch lies, if it has one."""
    return kernel.folder / inside(kernel.folder, direction.patch) if direction.patch else None


def patch_text(kernel: Kernel, direction: Direction) -> str:
    """Read a dead end's patch, to show it. It is empty if there is none."""
    path = patch_path(kernel, direction)
    return files.read_bytes(path).decode(errors="replace") if path else ""


def _untracked_list(kernel: Kernel) -> Path:
    return kernel.folder / ".untracked"


def remember_untracked(state: KernelState) -> None:
    """Note which files were there before a hypothesis, and so are not its to delete."""
    files.write_atomically(
        _untracked_list(state.kernel), os.fsencode("\0".join(state.repository.untracked_files()))
    )


def files_to_restore(state: KernelState) -> list[str]:
    """List what a discard restores: the kernel's changes, less new files older than the edit."""
    path, before = _untracked_list(state.kernel), state.baseline.revision
    assert before
    older = os.fsdecode(files.read_bytes(path)).split("\0") if path.exists() else state.own_changes
    return [each for each in state.own_changes if before.exists(each) or each not in older]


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
        repository.apply(patch)
    except InputError as error:
        raise Refusal(
            tr("{path} no longer applies, and nothing was changed. {why}", path=path, why=error)
        ) from error
    return repository.patched_paths(patch)
