"""Finding runs to list, watch or cancel, whoever started them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ktui.errors import InputError
from ktui.language import tr
from ktui.loop.measure.starting import comparisons_path
from ktui.model import ids
from ktui.model.progress import Progress
from ktui.project.config import find_project, load_project
from ktui.runs.folder import RunFolder
from ktui.runs.following import Follower


def folders_around(place: Path, kernel: str | None = None) -> list[RunFolder]:
    """List one kernel's runs, or all of the project's with the user's comparisons under way."""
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
    """Read how far each run is, oldest first. A damaged one is reported when asked for by id."""
    found = []
    for folder in folders:
        with suppress(InputError):
            found.append((folder, Follower(folder).poll()))
    return sorted(found, key=lambda pair: pair[1].run.started)


def find_run(place: Path, names: Sequence[str]) -> RunFolder:
    """Find a run by a kernel, an id, both or neither. By default, the run that is going."""
    kernel, typed = _kernel_and_id(place, names)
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


def _kernel_and_id(place: Path, names: Sequence[str]) -> tuple[str | None, str | None]:
    """A lone name is a run's id if it looks like one, and no kernel is called that."""
    project = find_project(place)
    if not names:
        return None, None
    if len(names) > 1:
        return names[0], names[1]
    name = names[0]
    is_kernel = project is not None and any(each.name == name for each in project.kernels)
    if not is_kernel and ids.is_id(name[:1].upper() + name[1:]):
        return None, name
    return name, None
