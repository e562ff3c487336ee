"""Finding runs to list, watch or cancel, whoever started them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.loop.measure.starting import comparisons_path
from ktui.model import ids
from ktui.model.run import Progress
from ktui.project.config import find_project, load_project
from ktui.runs.folder import RunFolder
from ktui.runs.following import Follower


def folders_around(place: Path, kernel: str | None = None) -> list[RunFolder]:
    """One kernel's runs, or all of the project's with this user's comparisons that are going."""
    if kernel:
        return RunFolder.all_in(load_project(place).kernel(kernel).runs_folder)
    comparisons, project = RunFolder.all_in(comparisons_path()), find_project(place)
    if project is None:
        return comparisons
    own = [folder for each in project.kernels for folder in RunFolder.all_in(each.runs_folder)]
    return own + _going(comparisons)


def _going(folders: Sequence[RunFolder]) -> list[RunFolder]:
    return [each for each in folders if not each.record.exists() and each.is_running()]


def states(folders: Sequence[RunFolder]) -> list[tuple[RunFolder, Progress]]:
    """Oldest first. A damaged record is reported when it is asked for by id."""
    found = []
    for folder in folders:
        with suppress(InputError):
            found.append((folder, Follower(folder).poll()))
    return sorted(found, key=lambda pair: pair[1].run.started)


def find_run(place: Path, names: Sequence[str]) -> RunFolder:
    """`names` is a kernel, a run's id, both or neither. By default, the run that is going."""
    project = find_project(place)
    known = [each.name for each in project.kernels] if project else []
    kernel = typed = None
    if len(names) > 1:
        kernel, typed = names
    elif names:
        is_id = names[0] not in known and ids.is_id(names[0][:1].upper() + names[0][1:])
        kernel, typed = (None, names[0]) if is_id else (names[0], None)
    folders = folders_around(place, kernel)
    if typed:
        found = [each for each in folders if ids.resolve(typed, [each.id])]
    else:
        found = _going(folders) or [folder for folder, _ in states(folders)[-1:]]
    if not found:
        raise InputError(
            tr("There is no run {id}.", id=typed) if typed else tr("There are no runs yet.")
        )
    if len(found) > 1:
        listing = ", ".join(each.id for each in found)
        raise InputError(tr("That could be {ids}. Name one.", ids=listing))
    return found[0]
