"""Where kernels stand under the roofline: from their counters, and from the spec's formulas."""

from collections.abc import Mapping
from dataclasses import dataclass

from ktui.language import translatable
from ktui.model.evidence import ProfiledCall, Roofs
from ktui.model.profile import Profile, ProfiledKernel
from ktui.profiles.finding import Basis
from ktui.profiles.metrics import values_of

_HERTZ = "smsp__cycles_elapsed.avg.per_second"
_BYTES_PER_S = "dram__bytes.sum.per_second"
_FMA_PEAK = "sm__sass_thread_inst_executed_op_ffma_pred_on.sum.peak_sustained"
# FLOPs per instruction, as Nsight Compute's roofline counts them. Half precision comes in pairs.
_PER_CYCLE = {
    f"smsp__sass_thread_inst_executed_op_{kind}{op}_pred_on.sum.per_cycle_elapsed": lanes * flops
    for kind, lanes in (("f", 1), ("d", 1), ("h", 2))
    for op, flops in (("add", 1), ("mul", 1), ("fma", 2))
}
_TENSOR_PER_S = tuple(
    f"sm__ops_path_tensor_src_{kind}.sum.per_second"
    for kind in (
        *("fp16", "bf16_dst_fp32", "tf32_dst_fp32", "fp64", "int8"),
        *("fp8_sparsity_off", "fp8_sparsity_on"),
    )
)
COUNTERS = frozenset({_HERTZ, _BYTES_PER_S, _FMA_PEAK, *_PER_CYCLE, *_TENSOR_PER_S})


@dataclass(frozen=True)
class RooflinePoint:
    """Where a kernel stands under the roofline, or the whole call if `kernel` is None."""

    kernel: str | None
    flops_per_byte: float
    tflops: float
    basis: Basis


def points(profile: Profile, call: ProfiledCall | None) -> list[RooflinePoint]:
    """A point for each kernel whose FLOPs were counted, and one for the call by its spec."""
    found = [point for kernel in profile.kernels if (point := _counted(kernel))]
    if call is None:
        return found
    time_us = call.device_us or profile.total_us
    flops, moved = call.case.flops, call.case.bytes_moved
    if time_us and flops and moved:
        found.append(RooflinePoint(None, flops / moved, flops / time_us / 1e6, Basis.ESTIMATED))
    return found


def _tensor_rate(counters: Mapping[str, float]) -> float:
    return sum(counters.get(name, 0) for name in _TENSOR_PER_S)


def _counted(kernel: ProfiledKernel) -> RooflinePoint | None:
    counters, tensor = kernel.counters, values_of(kernel).get("tensor_pipe")
    if tensor and tensor.number >= 1 and not _tensor_rate(counters):
        return None  # Most of its FLOPs were not counted.
    per_cycle = sum(counters.get(name, 0) * flops for name, flops in _PER_CYCLE.items())
    rate = per_cycle * counters.get(_HERTZ, 0) + _tensor_rate(counters)
    traffic = counters.get(_BYTES_PER_S, 0)
    if rate <= 0 or traffic <= 0:
        return None
    return RooflinePoint(kernel.name, rate / traffic, rate / 1e12, Basis.MEASURED)


def roofs_of(profile: Profile, call: ProfiledCall | None) -> Roofs | None:
    """The card's peaks: those known on collecting, else DRAM's and fp32's by the counters."""
    if call and call.roofs:
        return call.roofs
    on_tensor_cores = any(_tensor_rate(kernel.counters) for kernel in profile.kernels)
    for kernel in profile.kernels:
        counters, dram = kernel.counters, values_of(kernel).get("dram_throughput")
        bytes_per_s = counters.get(_BYTES_PER_S, 0)
        if dram is None or dram.number <= 0 or bytes_per_s <= 0:
            continue
        bandwidth_gb_s = bytes_per_s / dram.number / 1e7  # The throughput is in percent.
        fp32_tflops = 2 * counters.get(_FMA_PEAK, 0) * counters.get(_HERTZ, 0) / 1e12
        if fp32_tflops > 0 and not on_tensor_cores:
            return Roofs(bandwidth_gb_s, fp32_tflops, translatable("counters, fp32"))
        return Roofs(bandwidth_gb_s, None, translatable("counters"))
    return None
