"""Watch mode: keeping a runner ready for the benchmark that the next save will start."""

import shutil
import threading
from contextlib import suppress

from ktui.errors import KtuiError
from ktui.loop.measure import starting
from ktui.loop.measure.planning import request_for
from ktui.loop.state import KernelState
from ktui.machine import slurm
from ktui.machine.gpus import chosen_uuid
from ktui.project.config import Kernel
from ktui.runs.backends.spare import idle_s
from ktui.runs.start.spec_formats import is_program
from ktui.runs.start.standby import Standby, standby_folder


class WatchMode:
    """Holds at most one standby. Any thread may call it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._standby: Standby | None = None
        self._prepared_for: object = None

    @property
    def is_ready(self) -> bool:
        """Whether the next benchmark will find its baseline checked."""
        standby = self._standby
        return standby is not None and standby.is_ready

    def prepare(self, kernel: Kernel) -> None:
        """Start a standby for the kernel's next benchmark, unless there is one that fits it."""
        # The benchmark meets the same error, and reports it.
        with self._lock, suppress(KtuiError):
            if slurm.is_used(kernel.settings) or is_program(kernel.spec) or idle_s() <= 0:
                self._dismiss()
                return
            state = KernelState.of(kernel)
            if state.running:
                return
            plan = starting.next_bench(state)
            assert plan.baseline
            basis = kernel, plan.baseline.version(), plan.spec.version(), chosen_uuid()
            if self._standby and basis == self._prepared_for:
                return
            self._dismiss()
            folder = standby_folder()
            try:
                self._standby = Standby(folder, request_for(plan, folder, kernel.root))
            except KtuiError:
                shutil.rmtree(folder.path, ignore_errors=True)
                raise
            self._prepared_for = basis

    def take(self) -> Standby | None:
        """Give up the standby, for a benchmark that is about to start."""
        with self._lock:
            standby, self._standby = self._standby, None
        return standby

    def stop(self) -> None:
        """End the standby, which frees its GPU memory."""
        with self._lock:
            self._dismiss()

    def _dismiss(self) -> None:
        if self._standby:
            self._standby.dismiss()
            self._standby = None
