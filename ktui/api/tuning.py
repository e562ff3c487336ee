"""Racing a kernel's variants, following the race, and writing its winner into the source."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Unpack

from ktui.api.arguments import AnyPath, checks_arguments, converted, one_or_more
from ktui.api.measuring import RunOptions, options_of
from ktui.errors import InputError, Refusal
from ktui.language import tr
from ktui.loop.state import KernelState
from ktui.loop.tune import applying, racing
from ktui.loop.tune.applying import Applied, why_not_applied
from ktui.model import ids
from ktui.model.knobs import Knob, KnobValue
from ktui.model.race import Race
from ktui.project.config import Kernel, find_project
from ktui.runs.job_folder import cancel_all
from ktui.runs.racing.folder import RaceFolder
from ktui.runs.racing.space import most_raced
from ktui.runs.racing.values import parse_assignment, parse_values

__all__ = [
    "Applied",
    "RaceHandle",
    "apply_winner",
    "find_race",
    "going_race",
    "going_races",
    "knobs",
    "most_raced",
    "named_race",
    "neighbouring_race",
    "parse_assignment",
    "parse_values",
    "proposed_knobs",
    "resume_race",
    "stop_race",
    "tune",
    "why_not_applied",
]


class RaceHandle:
    """A race that is going or has ended. It is a process of its own, and outlives this one."""

    def __init__(self, folder: RaceFolder) -> None:
        self._folder = folder

    def __repr__(self) -> str:
        return f"<RaceHandle {self.id}>"

    @property
    def id(self) -> str:
        """The race's id, such as `T2-k7f`."""
        return self._folder.id

    @property
    def folder(self) -> Path:
        """Where its record, `race.json`, is written."""
        return self._folder.path

    @property
    def can_resume(self) -> bool:
        """Whether it has stopped short of its end, and `resume_race` can go on with it."""
        return self._folder.can_resume

    def poll(self) -> Race:
        """Return the race as it now stands."""
        return self._folder.poll()

    def updates(self) -> Iterator[Race]:
        """Yield each new state of the race. The last one is `finished`."""
        return self._folder.updates()

    def wait(self) -> Race:
        """Wait for the end, and return the record. A race without a winner has a `problem`."""
        return self._folder.wait()

    def cancel(self) -> None:
        """Ask the race to stop. It can be resumed."""
        cancel_all([self._folder])

    def output(self, size: int = 4000) -> str:
        """Return the last `size` bytes of what the variants and their compilers printed."""
        return self._folder.output_tail(size)


@checks_arguments
def tune(
    kernel: Kernel,
    params: Mapping[str, str | Iterable[KnobValue]] | None = None,
    *,
    variants: Iterable[AnyPath] = (),
    where: str | Iterable[str] = (),
    most: int | None = None,
    **options: Unpack[RunOptions],
) -> RaceHandle:
    """Race variants of the working tree's kernel, and confirm the winner against it.

    `params` gives each knob's values, as a list or as text such as `"16..256x2"`. `variants` are
    files to try in place of the kernel's own, and `where` are constraints. With neither `params`
    nor `variants`, ktui races the autotune lists, or else the knobs that it proposes. A space of
    more than `most` variants is searched. `timeout` limits each step of one variant.
    """
    values = {name: _values(name, given) for name, given in (params or {}).items()}
    named = [variants] if isinstance(variants, str) else variants
    paths = list(dict.fromkeys(Path(each).absolute() for each in named))
    choices = racing.Choices(values, paths, one_or_more(where, "where"), most)
    return RaceHandle(racing.start_race(kernel, choices, options_of(options)))


def _values(name: str, given: str | Iterable[KnobValue]) -> tuple[KnobValue, ...]:
    if isinstance(given, str):
        return parse_values(given)
    listed = given if isinstance(given, Iterable) else [given]
    # NumPy's numbers, as they come out of a table, turn into Python's.
    plain = [each.item() if hasattr(each, "item") else each for each in listed]
    return tuple(dict.fromkeys(converted(plain, list[KnobValue], name)))


@checks_arguments
def find_race(kernel: Kernel, race_id: str | None = None) -> RaceHandle:
    """Find one of a kernel's races by its id, whole or short. By default, it is the latest."""
    return RaceHandle(racing.find_race(kernel, race_id))


@checks_arguments
def resume_race(kernel: Kernel, race_id: str | None = None) -> RaceHandle:
    """Go on with a race that was cancelled or killed. By default, it is the latest."""
    folder = racing.find_race(kernel, race_id)
    racing.resume_race(kernel, folder)
    return RaceHandle(folder)


@checks_arguments
def apply_winner(kernel: Kernel, race: Race) -> Applied:
    """Write a race's confirmed winner into the source, and log one hypothesis and its keep.

    It is refused unless the winner is faster than today's version, or is an autotune list that is
    shorter and no slower. The hypothesis stays open if ktui would not recommend the keep, or if
    it was open before the race.
    """
    return applying.apply_winner(kernel, race)


def going_race(kernel: Kernel) -> RaceHandle | None:
    """Find the kernel's race that is going, whoever started it."""
    folder = racing.going_race(kernel)
    return RaceHandle(folder) if folder else None


def going_races(place: Path, name: str | None = None) -> list[RaceHandle]:
    """List the races that are going in the project around `place`, or of one of its kernels."""
    project = find_project(place)
    kernels = [each for each in project.kernels if name in (None, each.name)] if project else []
    return list(filter(None, map(going_race, kernels)))


def named_race(place: Path, names: Sequence[str]) -> RaceHandle | None:
    """Find a race by a kernel's name, an id, both or neither. None if they mean a run."""
    project = find_project(place)
    kernels = {each.name: each for each in project.kernels} if project else {}
    typed = [name for name in names if name not in kernels]
    owner = next((name for name in names if name in kernels), None)
    found = going_races(place, owner)
    if typed:
        folders = (
            folder
            for kernel in kernels.values()
            if owner in (None, kernel.name)
            for folder in RaceFolder.all_in(kernel.races_folder)
        )
        found = [RaceHandle(each) for each in folders if ids.resolve(typed[0], [each.id])]
    if len(found) > 1:
        listing = ", ".join(each.id for each in found)
        raise InputError(tr("That could be {ids}. Name one.", ids=listing))
    return found[0] if found else None


def neighbouring_race(kernel: Kernel, race: RaceHandle, steps: int) -> RaceHandle:
    """Find the race so many later than this one, or the first or the last."""
    folders = RaceFolder.all_in(kernel.races_folder) or [race._folder]
    place = next((n for n, each in enumerate(folders) if each.id == race.id), 0)
    return RaceHandle(folders[max(0, min(place + steps, len(folders) - 1))])


def stop_race(race: RaceHandle) -> Race:
    """Cancel a race and wait for its end. One that has finished is refused."""
    if race.poll().finished:
        raise Refusal(tr("{id} has already finished.", id=race.id))
    race.cancel()
    return race.wait()


def knobs(kernel: Kernel) -> tuple[Knob, ...]:
    """List what can vary in the kernel, the likeliest first."""
    return racing.knobs_of(KernelState.of(kernel)).found


proposed_knobs = racing.proposed_knobs
