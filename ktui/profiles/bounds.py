"""What bounds a kernel or a whole call: memory, compute, latency or launch."""

from collections.abc import Iterator
from dataclasses import replace

from ktui.language import tr, translatable
from ktui.model import figures
from ktui.model.evidence import ProfiledCall
from ktui.model.headroom import FloorCause, Headroom, headroom_of
from ktui.model.job import Timer
from ktui.model.profile import Profile
from ktui.model.run import CaseResult, Roofline
from ktui.profiles import in_use
from ktui.profiles.finding import Basis, Finding, Quote, quotes
from ktui.profiles.metrics import MetricValue, MetricValues, totals_of, values_of
from ktui.techniques.technique import Symptom

# Percent of a unit's peak, as in Nsight Compute's speed-of-light rule.
BUSY, SATURATED = 60, 80
_NEAR_POINTS = 5
_TIE_POINTS = 1
# About what one launch costs the host in an eager loop.
_HOST_LAUNCH_US = 5
_EXTRA_TRAFFIC_RATIO = 1.5
_MINOR_SHARE = 0.1
# A fused kernel still does the others' arithmetic.
_FUSION_SAVES = 0.8

_MEMORY_UNITS = {"dram_throughput": "DRAM", "l2_throughput": "L2", "l1_throughput": "L1"}
_PIPES = ("tensor_pipe", "fma_pipe", "fp64_pipe", "alu_pipe", "xu_pipe")
_BOUND_WORDS = {
    Symptom.MEMORY_BOUND: translatable("memory"),
    Symptom.COMPUTE_BOUND: translatable("compute"),
    Symptom.LATENCY_BOUND: translatable("latency"),
    Symptom.LAUNCH_BOUND: translatable("launch"),
}


def bound_word(bound: Symptom) -> str:
    """The bound's name in the user's language, such as `memory`."""
    return tr(_BOUND_WORDS[bound])


def busiest(values: MetricValues, *names: str) -> MetricValue | None:
    """The highest of the named metrics that are known. By default, of the card's units."""
    names = names or ("sm_throughput", "memory_throughput", "dram_throughput")
    known = (values[name] for name in names if name in values)
    return max(known, key=lambda value: value.number, default=None)


def kernel_bound(values: MetricValues) -> Finding | None:
    """What bounds one kernel, or None if its counters do not say."""
    compute, memory = values.get("sm_throughput"), values.get("memory_throughput")
    knows_both = compute is not None and memory is not None
    memory = memory or values.get("dram_throughput")
    # One side alone settles it only where that side is saturated.
    enough = BUSY if knows_both else SATURATED
    # The load-store pipe counts towards both, so a tie is memory's.
    to_beat = compute.number - _TIE_POINTS if compute else 0
    if memory and memory.number >= enough and memory.number >= to_beat:
        return _memory_bound(values, memory)
    if compute and compute.number >= enough:
        return _compute_bound(values)
    shown = quotes(values, "sm_throughput", "memory_throughput", "issue_active", "kernel_us")
    if "kernel_us" in values and values["kernel_us"].number < _HOST_LAUNCH_US:
        return _launch_bound(values, shown)
    if not knows_both:
        return None
    why = tr("Neither compute nor memory reaches {busy}% of its peak: warps wait.", busy=BUSY)
    return Finding(Symptom.LATENCY_BOUND, tr("Latency-bound"), why, shown, "kernel_us")


def _launch_bound(values: MetricValues, shown: tuple[Quote, ...]) -> Finding:
    from_graph = values.get("from_graph")
    if in_use.is_in_a_graph(values):
        advice = tr("A graph launches it already, so what is left is to fuse it.")
    elif from_graph is None:
        advice = tr("Fuse it. If it is launched eagerly, a CUDA graph helps too.")
    else:
        advice = tr("Fuse it, or use a CUDA graph.")
    if from_graph and from_graph.number:
        shown += (Quote.of(from_graph),)
    title = tr("Launch-bound: {time} per launch", time=values["kernel_us"])
    why = tr("It is over in about the time that a launch costs.") + " " + advice
    return Finding(Symptom.LAUNCH_BOUND, title, why, shown, "launches", basis=Basis.ESTIMATED)


def _memory_bound(values: MetricValues, memory: MetricValue) -> Finding:
    unit = busiest(values, *_MEMORY_UNITS)
    dram = values.get("dram_throughput")
    # Every DRAM byte passes through the caches, so they are as busy when DRAM is the cause.
    if unit and dram and dram.number >= max(BUSY, unit.number - _NEAR_POINTS):
        unit = dram
    if unit is None or unit.number < BUSY:
        title = tr("Memory-bound: {share} of the peak", share=memory)
    else:
        name = _MEMORY_UNITS[unit.metric.name]
        title = tr("Memory-bound: {unit} at {share} of its peak", unit=name, share=unit)
    at_dram = unit is not None and unit.metric.name == "dram_throughput" and unit.number >= BUSY
    if at_dram:
        why = tr("DRAM is the busiest unit. The gain is in moving fewer bytes.")
    elif in_use.has_wide_loads(values):
        why = tr("The caches or shared memory are the busiest. Ask for less.")
    else:
        why = tr("The caches or shared memory are the busiest. Ask for less, or in wider requests.")
    shown = quotes(values, "memory_throughput", *_MEMORY_UNITS, "sm_throughput", "dram_mb")
    target = "dram_mb" if at_dram and "dram_mb" in values else "kernel_us"
    return Finding(Symptom.MEMORY_BOUND, title, why, shown, target)


def _compute_bound(values: MetricValues) -> Finding:
    pipe = busiest(values, *_PIPES)
    title = tr("Compute-bound: SM at {share} of its peak", share=values["sm_throughput"])
    why = tr(
        "The multiprocessors are the busiest unit. The gain is in fewer or cheaper instructions."
    )
    if pipe and pipe.metric.name == "fp64_pipe":
        why += " " + tr("Most of it is double precision: look for a stray double constant.")
    pipes = [pipe.metric.name] if pipe else []
    shown = quotes(values, "sm_throughput", *pipes, "memory_throughput", "instructions")
    return Finding(Symptom.COMPUTE_BOUND, title, why, shown, "kernel_us")


def call_findings(profile: Profile, call: ProfiledCall) -> Iterator[Finding]:
    """The findings about a whole call, which need to know its case and its host time."""
    totals = totals_of(profile)
    device_us = call.device_us or profile.total_us
    if not device_us:
        return
    time = Quote(tr("device time per call"), figures.duration(device_us))
    if call.environment.on_gpu and call.host_us > device_us:
        if "cuda-graphs" in in_use.techniques_throughout(profile):
            why = tr("A graph launches the kernels already. The card waits for the code around it.")
        else:
            why = tr("In an eager loop the card waits for Python. Under a CUDA graph it does not.")
        yield Finding(
            Symptom.LAUNCH_BOUND,
            tr("Launch-bound: the host takes longer than the device"),
            why,
            (Quote(tr("host time per call"), figures.duration(call.host_us)), time),
            "launches",
            1 - device_us / call.host_us,
        )
    yield from _extra_traffic(profile, call, totals)
    yield from _extra_launches(profile, call, totals)
    if not any(busiest(values_of(each)) for each in profile.kernels):
        yield from _roofline_bound(call, device_us, time)


def _dram_share(profile: Profile) -> float:
    """The share of the time for which DRAM was busy. A GEMM rereads freely, at no cost."""
    if not profile.total_us:
        return 0
    busy_us = 0.0
    for kernel in profile.kernels:
        if dram := values_of(kernel).get("dram_throughput"):
            busy_us += (kernel.total_us or 0) * dram.number / 100
    return busy_us / profile.total_us


def _extra_traffic(profile: Profile, call: ProfiledCall, totals: MetricValues) -> Iterator[Finding]:
    traffic = totals.get("total_dram_mb")
    needed_mb = (call.case.bytes_moved or 0) / 1e6
    # Under a megabyte, code and constants outweigh the data.
    if traffic is None or needed_mb < 1 or traffic.number < _EXTRA_TRAFFIC_RATIO * needed_mb:
        return
    least = Quote(tr("bytes that the spec needs"), traffic.metric.spell(needed_mb), Basis.ESTIMATED)
    ratio = traffic.number / needed_mb
    yield Finding(
        Symptom.MEMORY_BOUND,
        tr("Moves {times:.1f} times the bytes that the spec needs", times=ratio),
        tr("Data makes extra trips through DRAM: between kernels, or for want of reuse."),
        (Quote.of(traffic), least, *quotes(totals, "launches")),
        "total_dram_mb",
        (1 - needed_mb / traffic.number) * _dram_share(profile),
        Basis.ESTIMATED,
    )


def _extra_launches(
    profile: Profile, call: ProfiledCall, totals: MetricValues
) -> Iterator[Finding]:
    if profile.launches <= 1 or not profile.total_us or not profile.kernels:
        return
    longest_us = max((each.total_us or 0) / each.launches for each in profile.kernels)
    outside_share = 1 - longest_us / profile.total_us
    if outside_share < _MINOR_SHARE:
        return
    if call.environment.on_gpu:
        title = tr("One call makes {count} launches", count=profile.launches)
    else:
        title = tr("One call runs {count} operators", count=profile.launches)
    outside = Quote(tr("time outside the longest launch"), f"{outside_share:.1%}")
    yield Finding(
        Symptom.LAUNCH_BOUND,
        title,
        tr("Each has a fixed cost and makes its own pass over memory. Fusing saves both."),
        (*quotes(totals, "launches", "total_us"), outside),
        "launches",
        outside_share * _FUSION_SAVES,
    )


def _roofline_bound(call: ProfiledCall, device_us: float, time: Quote) -> Iterator[Finding]:
    case, roofs = call.case, call.roofs
    if not (roofs and roofs.bandwidth_gb_s and roofs.tflops and case.flops and case.bytes_moved):
        return
    mbu = 100 * case.bytes_moved / roofs.bandwidth_gb_s / 1e3 / device_us
    mfu = 100 * case.flops / roofs.tflops / 1e6 / device_us
    shares = (
        Quote("MBU", f"{mbu:.1f}%", Basis.ESTIMATED),
        Quote("MFU", f"{mfu:.1f}%", Basis.ESTIMATED),
    )
    work_us, bound = max(mbu, mfu) / 100 * device_us, "memory" if mbu >= mfu else "compute"
    roofline = Roofline(
        work_us, bound, case.flops / case.bytes_moved, mfu / 100, mbu / 100, roofs.source
    )
    # A trace's times are CUPTI's, whatever the benchmark's timer is.
    traced = replace(call.environment, timer=Timer.CUPTI)
    left = headroom_of(CaseResult(case.name, case.parameters, roofline=roofline), traced, device_us)
    if left and left.cause is FloorCause.LAUNCH:
        yield _near_the_launch(left, (*shares, time))
        return
    symptom = Symptom.MEMORY_BOUND if mbu >= mfu else Symptom.COMPUTE_BOUND
    yield Finding(
        symptom,
        tr(
            "Under the {roof} roof, at {share:.0f}% of it",
            roof=bound_word(symptom),
            share=max(mbu, mfu),
        ),
        tr("From the spec's formulas and the card's peaks. No hardware counter confirms it."),
        (*shares, time),
        "total_us",
        basis=Basis.ESTIMATED,
    )


def _near_the_launch(left: Headroom, shown: tuple[Quote, ...]) -> Finding:
    floor = Quote(tr("a launch, assumed"), figures.duration(left.floor_us), Basis.ESTIMATED)
    return Finding(
        Symptom.LAUNCH_BOUND,
        tr(
            "Too little work for the roofline: at most {left:.1f}x is left",
            left=left.speedup,
        ),
        tr("The spec's work takes less than an empty kernel is assumed to, so that is the floor."),
        (*shown, floor),
        "total_us",
        basis=Basis.ESTIMATED,
    )
