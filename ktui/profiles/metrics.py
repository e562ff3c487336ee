"""Metrics under short names, each worked out from whichever of ncu's counters a profile has."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from itertools import chain
from math import prod

from ktui.language import tr, translatable
from ktui.model import figures
from ktui.model.profile import Profile, ProfiledKernel

TRITON_SPILLS = "triton.n_spills"
# These three are worked out from a trace, over all of a kernel's launches.
FROM_GRAPH = "timeline.from_graph.pct"
OVERLAPPED = "timeline.overlapped.pct"
FILLED = "timeline.filled.pct"
_STALLS = (
    *("long_scoreboard", "short_scoreboard", "barrier", "membar", "mio_throttle", "lg_throttle"),
    *("tex_throttle", "drain", "math_pipe_throttle", "gmma", "wait", "no_instruction"),
    *("branch_resolving", "dispatch_stall", "imc_miss", "sleeping"),
)

_ELAPSED = ".avg.pct_of_peak_sustained_elapsed"
_ACTIVE = ".avg.pct_of_peak_sustained_active"
_CONFLICTS = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared"
_WAVEFRONTS = "l1tex__data_pipe_lsu_wavefronts_mem_shared"
_SECTOR_BYTES_PER_PERCENT = 32 / 100
_PER_SECTOR = "smsp__sass_average_data_bytes_per_sector_mem_global_op_"


class Better(IntEnum):
    """In which direction a metric improves."""

    LOWER = -1
    NEITHER = 0
    HIGHER = 1


@dataclass(frozen=True)
class _Way:
    """One way to get a metric. It needs all its counters."""

    counters: tuple[str, ...]
    combine: Callable[..., float | None] = float


def _sum(*counters: str) -> _Way:
    return _Way(counters, lambda *values: sum(values))


def _megabytes(*counters: str) -> _Way:
    return _Way(counters, lambda *values: sum(values) / 1e6)


def _ratio(part: str, whole: str, scale: float = 100) -> _Way:
    return _Way((part, whole), lambda above, below: scale * above / below if below else None)


def _unless_zero(counter: str, scale: float = 1) -> _Way:
    """For an average that ncu gives as zero where there was nothing to average."""
    return _Way((counter,), lambda value: value * scale or None)


@dataclass(frozen=True)
class Metric:
    """A figure under a short name, with the ways to get it from counters, the best first."""

    name: str
    wording: str
    unit: str
    better: Better
    ways: tuple[_Way, ...]

    @property
    def label(self) -> str:
        return tr(self.wording, reason=self.name.removeprefix("stall_"))

    @property
    def counters(self) -> list[str]:
        """Those of all its ways."""
        return [counter for way in self.ways for counter in way.counters]

    def spell(self, value: float) -> str:
        """A value of this metric as text, with its unit."""
        if self.unit == "us":
            return figures.duration(value)
        if self.unit == "%":
            return f"{value:.1f}%"
        number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        return f"{number} {self.unit}".strip()


@dataclass(frozen=True)
class MetricValue:
    """A metric of one kernel, and the counters that it came from."""

    metric: Metric
    number: float
    counters: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.metric.spell(self.number)


MetricValues = dict[str, MetricValue]
"""By short name. A metric that the profile cannot give is absent."""


def _metric(name: str, wording: str, unit: str, better: Better, *ways: _Way | str) -> Metric:
    each = (_Way((way,)) if isinstance(way, str) else way for way in ways)
    return Metric(name, wording, unit, better, tuple(each))


def _throughputs() -> Iterator[Metric]:
    for name, wording, *counters in (
        ("sm_throughput", translatable("SM throughput"), "sm__throughput"),
        ("memory_throughput", translatable("memory throughput"), "gpu__compute_memory_throughput"),
        (
            "dram_throughput",
            translatable("DRAM throughput"),
            "gpu__dram_throughput",
            "dram__throughput",
        ),
        ("l2_throughput", translatable("L2 throughput"), "lts__throughput"),
        ("l1_throughput", translatable("L1 and shared throughput"), "l1tex__throughput"),
        (
            "tensor_pipe",
            translatable("tensor pipe busy"),
            # Ada has both, and ncu deprecates the second there.
            "sm__pipe_tensor_cycles_active_v2",
            "sm__pipe_tensor_cycles_active",
        ),
        ("fma_pipe", translatable("FMA pipe busy"), "sm__pipe_fma_cycles_active"),
        ("fp64_pipe", translatable("FP64 pipe busy"), "sm__pipe_fp64_cycles_active"),
        ("alu_pipe", translatable("ALU pipe busy"), "sm__pipe_alu_cycles_active"),
        ("xu_pipe", translatable("special-function pipe busy"), "sm__inst_executed_pipe_xu"),
    ):
        # A faster kernel may load a unit more or less, so only two of these have a good side.
        better = Better.HIGHER if name in ("dram_throughput", "tensor_pipe") else Better.NEITHER
        ways = (counter + over for counter in counters for over in (_ELAPSED, _ACTIVE))
        yield _metric(name, wording, "%", better, *ways)


def _global_memory() -> Iterator[Metric]:
    traffic = (
        _megabytes("dram__bytes_read.sum", "dram__bytes_write.sum"),
        _megabytes("dram__bytes_op_read.sum", "dram__bytes_op_write.sum"),  # On GB20x.
        _megabytes("dram__bytes.sum"),
    )
    yield _metric("dram_mb", translatable("DRAM traffic"), "MB", Better.LOWER, *traffic)
    yield _metric(
        "l1_hit", translatable("L1 hit rate"), "%", Better.NEITHER, "l1tex__t_sector_hit_rate.pct"
    )
    yield _metric(
        "l2_hit", translatable("L2 hit rate"), "%", Better.NEITHER, "lts__t_sector_hit_rate.pct"
    )
    excess = _ratio(
        "derived__memory_l2_theoretical_sectors_global_excessive",
        "memory_l2_theoretical_sectors_global",
    )
    yield _metric(
        "excess_sectors", translatable("excess global sectors"), "%", Better.LOWER, excess
    )
    for name, op, used, per_request in (
        (
            "load",
            "ld",
            translatable("bytes used of a loaded sector"),
            translatable("sectors per load"),
        ),
        (
            "store",
            "st",
            translatable("bytes used of a stored sector"),
            translatable("sectors per store"),
        ),
    ):
        ways = (
            _unless_zero(f"{_PER_SECTOR}{op}.ratio"),
            _unless_zero(f"{_PER_SECTOR}{op}.pct", _SECTOR_BYTES_PER_PERCENT),
        )
        yield _metric(f"{name}_sector_bytes", used, "/ 32", Better.HIGHER, *ways)
        kind = f"pipe_lsu_mem_global_op_{op}"
        ways = (
            _ratio(f"l1tex__t_sectors_{kind}.sum", f"l1tex__t_requests_{kind}.sum", 1),
            _unless_zero(f"l1tex__average_t_sectors_per_request_{kind}.ratio"),
        )
        yield _metric(f"{name}_sectors", per_request, "", Better.NEITHER, *ways)


def _shared_memory() -> Iterator[Metric]:
    loads, stores = f"{_CONFLICTS}_op_ld.sum", f"{_CONFLICTS}_op_st.sum"
    conflicts = f"{_CONFLICTS}.sum", _sum(loads, stores), loads, stores
    yield _metric("bank_conflicts", translatable("bank conflicts"), "", Better.LOWER, *conflicts)
    # The hardware's count includes arbitration that no layout can avoid, so it comes second.
    excess = (
        _ratio("derived__memory_l1_wavefronts_shared_excessive", "memory_l1_wavefronts_shared"),
        *(
            _ratio(f"{_CONFLICTS}{op}.sum", f"{_WAVEFRONTS}{op}.sum")
            for op in ("", "_op_ld", "_op_st")
        ),
    )
    yield _metric(
        "excess_wavefronts", translatable("excess shared wavefronts"), "%", Better.LOWER, *excess
    )
    busy = f"{_WAVEFRONTS}.sum.pct_of_peak_sustained_elapsed"
    yield _metric(
        "shared_throughput", translatable("shared-memory throughput"), "%", Better.NEITHER, busy
    )


def _launch() -> Iterator[Metric]:
    achieved, ceiling = f"sm__warps_active{_ACTIVE}", "sm__maximum_warps_per_active_cycle_pct"
    yield _metric("occupancy", translatable("achieved occupancy"), "%", Better.HIGHER, achieved)
    yield _metric(
        "max_occupancy", translatable("theoretical occupancy"), "%", Better.HIGHER, ceiling
    )
    shared = "launch__shared_mem_per_block"
    parts = f"{shared}_static", f"{shared}_dynamic"
    for name, wording, *ways in (
        ("registers", translatable("registers per thread"), "launch__registers_per_thread"),
        ("shared_bytes", translatable("shared bytes per block"), _sum(*parts), shared, parts[1]),
        ("threads", translatable("threads per block"), "launch__block_size"),
        ("blocks", translatable("blocks in the grid"), "launch__grid_size"),
        (
            "sms",
            translatable("multiprocessors"),
            "launch__sm_count",
            "device__attribute_multiprocessor_count",
        ),
        ("waves", translatable("waves of blocks"), "launch__waves_per_multiprocessor"),
        (
            "limit_registers",
            translatable("blocks per SM by registers"),
            "launch__occupancy_limit_registers",
        ),
        (
            "limit_shared",
            translatable("blocks per SM by shared memory"),
            "launch__occupancy_limit_shared_mem",
        ),
        ("limit_warps", translatable("blocks per SM by warps"), "launch__occupancy_limit_warps"),
        ("limit_blocks", translatable("blocks per SM at most"), "launch__occupancy_limit_blocks"),
    ):
        yield _metric(name, wording, "", Better.NEITHER, *ways)
    spilling = "sass__inst_executed_register_spilling", "derived__local_spilling_requests"
    yield _metric("spills", translatable("spill instructions"), "", Better.LOWER, *spilling)
    local = _sum(*(f"l1tex__t_sectors_pipe_lsu_mem_local_op_{op}.sum" for op in ("ld", "st")))
    yield _metric("local_sectors", translatable("local-memory sectors"), "", Better.LOWER, local)
    yield _metric(
        "triton_spills", translatable("spilled registers (Triton)"), "", Better.LOWER, TRITON_SPILLS
    )


def _timeline() -> Iterator[Metric]:
    for name, wording, counter in (
        ("from_graph", translatable("launches from a graph"), FROM_GRAPH),
        ("overlapped", translatable("time beside other streams"), OVERLAPPED),
        ("filled", translatable("time in which they fill the card"), FILLED),
    ):
        yield _metric(name, wording, "%", Better.NEITHER, counter)


def _warps() -> Iterator[Metric]:
    executed = "smsp__inst_executed.sum", "sm__inst_executed.sum"
    yield _metric(
        "instructions", translatable("instructions executed"), "", Better.LOWER, *executed
    )
    threads = _unless_zero("smsp__thread_inst_executed_per_inst_executed.ratio")
    yield _metric(
        "active_threads", translatable("active threads per warp"), "/ 32", Better.HIGHER, threads
    )
    issuing = f"smsp__issue_active{_ACTIVE}"
    yield _metric("issue_active", translatable("cycles that issue"), "%", Better.HIGHER, issuing)
    for reason in _STALLS:
        share = _ratio(
            f"smsp__average_warps_issue_stalled_{reason}_per_issue_active.ratio",
            "smsp__average_warp_latency_per_inst_issued.ratio",
        )
        direct = f"smsp__warp_issue_stalled_{reason}_per_warp_active.pct"
        wording = translatable("stalled on {reason}")
        yield _metric(f"stall_{reason}", wording, "%", Better.LOWER, share, direct)


METRICS = {
    metric.name: metric
    for metric in (
        _metric("kernel_us", translatable("time per launch"), "us", Better.LOWER),
        *_throughputs(),
        *_global_memory(),
        *_shared_memory(),
        *_launch(),
        *_timeline(),
        *_warps(),
    )
}
"""Those of one kernel."""

TOTALS = {
    metric.name: metric
    for metric in (
        _metric("total_us", translatable("time in all kernels"), "us", Better.LOWER),
        _metric("launches", translatable("launches"), "", Better.LOWER),
        _metric("total_dram_mb", translatable("DRAM traffic of all kernels"), "MB", Better.LOWER),
    )
}
"""Those of a whole profile."""

COUNTERS = frozenset(chain.from_iterable(metric.counters for metric in METRICS.values()))
"""Every counter that some metric is worked out from."""


def read_metric(metric: Metric, counters: Mapping[str, float]) -> MetricValue | None:
    """A metric by the best of its ways that these counters allow."""
    for way in metric.ways:
        if all(name in counters for name in way.counters):
            number = way.combine(*(counters[name] for name in way.counters))
            if number is not None:
                return MetricValue(metric, number, way.counters)
    return None


def values_of(kernel: ProfiledKernel) -> MetricValues:
    """The metrics of one kernel."""
    found = {name: read_metric(metric, kernel.counters) for name, metric in METRICS.items()}
    if kernel.total_us is not None and kernel.launches:
        found["kernel_us"] = MetricValue(METRICS["kernel_us"], kernel.total_us / kernel.launches)
    for name, shape in (("threads", kernel.block), ("blocks", kernel.grid)):
        if shape and prod(shape) and not found[name]:
            found[name] = MetricValue(METRICS[name], prod(shape))
    return {name: value for name, value in found.items() if value}


def totals_of(profile: Profile) -> MetricValues:
    """The metrics of a whole profile."""
    numbers = {
        "total_us": profile.total_us,
        "launches": profile.launches,
        "total_dram_mb": _total_dram_mb(profile),
    }
    return {
        name: MetricValue(TOTALS[name], number)
        for name, number in numbers.items()
        if number is not None
    }


def _total_dram_mb(profile: Profile) -> float | None:
    """The DRAM traffic of all launches, unless some launch's is unknown."""
    traffic_mb, launches = [], 0
    for kernel in profile.kernels:
        if traffic := read_metric(METRICS["dram_mb"], kernel.counters):
            traffic_mb.append(traffic.number * kernel.launches)
            launches += kernel.launches
    return sum(traffic_mb) if traffic_mb and launches == profile.launches else None
