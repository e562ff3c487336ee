"""What a runner needs of a back end: the calls of `ktui.worker.protocol`, and a few facts."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from ktui.model.job import Races
from ktui.worker.protocol import BenchmarkCalls, KernelCalls


class Backend(BenchmarkCalls, Protocol):
    """Whatever checks and times a run's two sides."""

    @property
    def workers(self) -> "WorkerBackend | None":
        """The same back end if workers have the kernels loaded, and None if a program runs them."""

    def offset(self, call_us: float) -> float:
        """Return the share by which two copies of one kernel may always differ, timed this way."""

    def close(self) -> None:
        """End whatever is still running."""


class WorkerBackend(Backend, KernelCalls, Protocol):
    """A back end of worker processes. It answers as one worker would, whether it has one or two."""

    @property
    def pids(self) -> Sequence[int]:
        """The workers' process ids, kept up to date in place for whoever watches the card."""

    @property
    def apart(self) -> bool:
        """Whether each side has a worker of its own."""

    @property
    def races(self) -> Races:
        """The races between Triton's configs that any of the workers has run."""

    def settle_all(self) -> None:
        """Move the workers into the run's folder, and start the time in which they must finish."""

    def restart(self, *, apart: bool, tune_afresh: bool = False) -> None:
        """Replace the workers with settled ones that have loaded nothing.

        With `tune_afresh`, their tuners ignore the choices that they keep on disk.
        """

    def note_imports(self, own_files: Iterable[str]) -> None:
        """Remember the libraries that the candidate's files have imported, for the next run."""
