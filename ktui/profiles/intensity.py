"""Where kernels stand under the roofline: from their counters, and from the spec's formulas."""

from dataclasses import dataclass

from ktui.language import translatable
from ktui.model.evidence import ProfiledCall, Roofs
from ktui.model.profile import Profile, ProfiledKernel
from ktui.profiles import flops
from ktui.profiles.finding import Basis
from ktui.profiles.metrics import values_of

BYTES_PER_S = "dram__bytes.sum.per_second"
FMA_PEAK = "sm__sass_thread_inst_executed_op_ffma_pred_on.sum.peak_sustained"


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
    work, moved = call.case.flops, call.case.bytes_moved
    if time_us and work and moved:
        found.append(RooflinePoint(None, work / moved, work / time_us / 1e6, Basis.ESTIMATED))
    return found


def reads(counter: str) -> bool:
    """Whether the points or the roofs are worked out from this counter."""
    return counter in (BYTES_PER_S, FMA_PEAK) or flops.counts_arithmetic(counter)


def _counted(kernel: ProfiledKernel) -> RooflinePoint | None:
    counters, tensor = kernel.counters, values_of(kernel).get("tensor_pipe")
    tensor_rate = sum(flops.tensor_rates(counters).values())
    if tensor and tensor.number >= 1 and not tensor_rate:
        return None  # Most of its FLOPs were not counted.
    rate = flops.ordinary_rate(counters) + tensor_rate
    traffic = counters.get(BYTES_PER_S, 0)
    if rate <= 0 or traffic <= 0:
        return None
    return RooflinePoint(kernel.name, rate / traffic, rate / 1e12, Basis.MEASURED)


def roofs_of(profile: Profile, call: ProfiledCall | None) -> Roofs | None:
    """The card's peaks: those known on collecting, else DRAM's and fp32's by the counters."""
    if call and call.roofs:
        return call.roofs
    on_tensor_cores = any(flops.tensor_rates(kernel.counters) for kernel in profile.kernels)
    for kernel in profile.kernels:
        counters, dram = kernel.counters, values_of(kernel).get("dram_throughput")
        bytes_per_s = counters.get(BYTES_PER_S, 0)
        if dram is None or dram.number <= 0 or bytes_per_s <= 0:
            continue
        bandwidth_gb_s = bytes_per_s / dram.number / 1e7  # The throughput is in percent.
        fp32_tflops = 2 * counters.get(FMA_PEAK, 0) * counters.get(flops.HERTZ, 0) / 1e12
        if fp32_tflops > 0 and not on_tensor_cores:
            return Roofs(bandwidth_gb_s, fp32_tflops, translatable("counters, fp32"))
        return Roofs(bandwidth_gb_s, None, translatable("counters"))
    return None
