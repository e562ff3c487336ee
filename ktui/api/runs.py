"""Following runs, and finding those that were started elsewhere."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ktui.api.arguments import checks_arguments
from ktui.errors import Refusal
from ktui.language import tr
from ktui.loop.measure import watching
from ktui.loop.state import KernelState
from ktui.model.progress import Progress
from ktui.model.run import LintFinding, Run
from ktui.project.config import Kernel
from ktui.runs.folder import RunFolder, cancel
from ktui.runs.following import Follower

_OUTPUT_BYTES = 4000


class RunHandle:
    """A run that is going or has finished. It is a process of its own, and outlives this one."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._follower = Follower(folder)

    def __repr__(self) -> str:
        return f"<RunHandle {self.id}>"

    @property
    def id(self) -> str:
        """The run's id, which also serves as evidence."""
        return self._folder.id

    @property
    def folder(self) -> Path:
        """Where its record, `run.json`, and its report are written."""
        return self._folder.path

    def wait(self) -> Run:
        """Wait for the end, and return the record. A wrong kernel is a status, and no error."""
        return self._follower.wait()

    def poll(self) -> Progress:
        """Return the run as it now stands. The same object comes back until something happens."""
        return self._follower.poll()

    def updates(self) -> Iterator[Progress]:
        """Yield each new state of the run. The last one is `finished`."""
        return self._follower.updates()

    def cancel(self) -> None:
        """Ask the run to stop. It still leaves a record, which `wait` returns."""
        cancel(self._folder)

    def output(self, size: int = _OUTPUT_BYTES) -> str:
        """Return the last `size` bytes of what the kernels printed."""
        return self._folder.output_tail(size)


@checks_arguments
def find_run(kernel: Kernel, run_id: str) -> RunHandle:
    """Find one of a kernel's runs by its id, whole (`R3-k7f`) or short (`R3`)."""
    return RunHandle(KernelState.of(kernel).folder(run_id))


def running(kernel: Kernel) -> RunHandle | None:
    """Find the kernel's run that is going, whoever started it."""
    folder = KernelState.of(kernel).running
    return RunHandle(folder) if folder else None


def named_run(place: Path, names: Sequence[str]) -> RunHandle:
    """Find a run by a kernel's name, an id, both or neither. By default, the one that is going."""
    return RunHandle(watching.find_run(place, names))


def list_runs(place: Path, kernel: str | None, last: int) -> list[tuple[RunHandle, Progress]]:
    """List the `last` finished runs around `place`, oldest first, then those that are going."""
    states = watching.states(watching.folders_around(place, kernel))
    finished = [(folder, progress) for folder, progress in states if progress.finished]
    going = [(folder, progress) for folder, progress in states if not progress.finished]
    latest = finished[max(0, len(finished) - last) :]
    return [(RunHandle(folder), progress) for folder, progress in latest + going]


def stop(run: RunHandle) -> Run:
    """Cancel a run and wait for its record. One that has finished is refused."""
    if run.poll().finished:
        raise Refusal(tr("{id} has already finished.", id=run.id))
    run.cancel()
    return run.wait()


def explained(run: RunHandle) -> Run:
    """Wait until a finished run knows what its edit did to the machine code, and return it."""
    return run._folder.read_explained()


def record_path(run: RunHandle) -> Path:
    """The file that appears when the run has ended. Looking for it is cheaper than polling."""
    return run._folder.record


def opening_lint(run: RunHandle) -> tuple[LintFinding, ...]:
    """What the lint found in the candidate, which is known as soon as the run has started."""
    return run._folder.read_outline().run.lint


def is_on_slurm(run: RunHandle) -> bool:
    """Whether the run went to the cluster, and so leaves this machine's card free."""
    return bool(run._folder.job or run._folder.shares)
