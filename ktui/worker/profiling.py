"""One call of a warm kernel, made for a profiler to see."""

import statistics
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch

from ktui.model.job import OperatorTime, Rehearsal, TritonKernel
from ktui.worker import device
from ktui.worker.gate.draws import SPEC, draw
from ktui.worker.kernel import LoadedKernel
from ktui.worker.launches import triton_launches
from ktui.worker.spec import Spec
from ktui.worker.tensors import cloned
from ktui.worker.timing.passes import Buffers, TimedCall

_WARM_S = 0.05
_FEWEST_CALLS = 3
# The PyTorch profiler drops a kernel whose device clock puts it just outside its window.
_MARGIN_S = 0.02


class ProfiledCase:
    """The candidate with one case's inputs. With `cold`, L2 is flushed before a profiled call."""

    def __init__(self, spec: Spec, kernel: LoadedKernel, case: str, seed: int, cold: bool) -> None:
        kernel.turn_to(spec, case)
        inputs = draw(spec, case, SPEC, seed)
        assert inputs is not None
        self._kernel = kernel
        self._precision = spec.precision(inputs)
        buffers = Buffers(spec, inputs, cloned(inputs))
        self._call = TimedCall(kernel.function, kernel.trained(buffers.inputs), buffers)
        self._flush_bytes = 2 * device.describe().l2_bytes if cold else 0

    def _prepare(self) -> None:
        self._call.prepare()
        device.synchronise()

    def rehearse(self) -> Rehearsal:
        """Compile, tune and warm up, so that none of that is profiled."""
        times: list[float] = []
        self._kernel.perform_first(self._call)
        start = time.perf_counter()
        while len(times) < _FEWEST_CALLS or time.perf_counter() - start < _WARM_S:
            self._prepare()
            with self._kernel.running():
                before = time.perf_counter()
                self._call()
                times.append((time.perf_counter() - before) * 1e6)
                device.synchronise()
        self._prepare()
        with triton_launches() as launched:
            self._kernel.perform(self._call)
        figures = tuple(_figures(each.kernel) for each in launched)
        return Rehearsal(statistics.median(times), self._precision, figures)

    def _stage(self) -> None:
        self._prepare()
        if self._flush_bytes:
            torch.zeros(self._flush_bytes, dtype=torch.uint8, device="cuda")
            device.synchronise()

    def call_in_range(self) -> None:
        """Make one call between cudaProfilerStart and Stop, which ncu and nsys wait for."""
        self._stage()
        with torch.cuda.profiler.profile() if device.on_gpu() else nullcontext():
            self._kernel.perform(self._call)

    def trace(self, path: Path) -> None:
        """Write a Chrome trace of the card's kernels."""
        kinds = torch.profiler.ProfilerActivity
        self._stage()
        with torch.profiler.profile(activities=[kinds.CPU, kinds.CUDA]) as profiler:
            time.sleep(_MARGIN_S)
            self._kernel.perform(self._call)
            time.sleep(_MARGIN_S)
        profiler.export_chrome_trace(str(path))

    def operators(self) -> list[OperatorTime]:
        """Each outermost operator on the CPU, and its microseconds."""
        self._stage()
        # The layer under torch.profiler, which would first import the whole compiler.
        profiler: Any = torch.autograd.profiler.profile
        with profiler() as session:
            self._kernel.perform(self._call)
        outermost = (each for each in session.function_events if each.cpu_parent is None)
        return [OperatorTime(each.name, each.cpu_time_total) for each in outermost]


def _figures(kernel: Any) -> TritonKernel:
    return TritonKernel(
        name=str(kernel.name),
        registers=getattr(kernel, "n_regs", None),
        spills=getattr(kernel, "n_spills", None),
        shared_bytes=getattr(kernel.metadata, "shared", None),
    )
