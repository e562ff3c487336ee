"""Nsight Compute's labels, units and rules, put into its raw metric ids and base units."""

import re
from functools import lru_cache

DURATION = "gpu__time_duration.sum"

_ELAPSED = ".avg.pct_of_peak_sustained_elapsed"
_ACTIVE = ".avg.pct_of_peak_sustained_active"

# Labels after the first are those of older releases, or of the GUI's summary page.
_LABELS = {
    DURATION: "Duration",
    "gpc__cycles_elapsed.max": "Elapsed Cycles|Cycles",
    "gpc__cycles_elapsed.avg.per_second": "SM Frequency",
    "dram__cycles_elapsed.avg.per_second": "DRAM Frequency|Memory Frequency",
    "sm__cycles_active.avg": "SM Active Cycles",
    f"sm__throughput{_ELAPSED}": (
        "Compute (SM) Throughput|Compute (SM) [%]|SM [%]|SOL SM|Compute Throughput"
    ),
    f"gpu__compute_memory_throughput{_ELAPSED}": "Memory Throughput|Memory [%]|SOL Memory",
    f"gpu__dram_throughput{_ELAPSED}": "DRAM Throughput|SOL DRAM|SOL FB",
    f"l1tex__throughput{_ACTIVE}": "L1/TEX Cache Throughput|SOL L1/TEX Cache|SOL TEX",
    f"lts__throughput{_ELAPSED}": "L2 Cache Throughput|SOL L2 Cache|SOL L2",
    "sm__inst_executed.avg.per_cycle_active": "Executed Ipc Active",
    "sm__inst_executed.avg.per_cycle_elapsed": "Executed Ipc Elapsed",
    "sm__inst_issued.avg.per_cycle_active": "Issued Ipc Active",
    f"gpu__compute_memory_access_throughput{_ELAPSED}": "Mem Busy",
    f"gpu__compute_memory_request_throughput{_ELAPSED}": "Max Bandwidth",
    f"sm__memory_throughput{_ELAPSED}": "Mem Pipes Busy",
    "l1tex__t_sector_hit_rate.pct": "L1/TEX Hit Rate|L1 Hit Rate",
    "lts__t_sector_hit_rate.pct": "L2 Hit Rate",
    "derived__local_spilling_requests": "Local Memory Spilling Requests",
    "derived__local_spilling_requests_pct": "Local Memory Spilling Request Overhead",
    "derived__shared_spilling_requests": "Shared Memory Spilling Requests",
    "derived__shared_spilling_requests_pct": "Shared Memory Spilling Request Overhead",
    f"smsp__issue_active{_ACTIVE}": "One or More Eligible",
    f"smsp__issue_inst0{_ACTIVE}": "No Eligible",
    "smsp__issue_active.avg.per_cycle_active": "Issued Warp Per Scheduler",
    "smsp__warps_active.avg.per_cycle_active": "Active Warps Per Scheduler",
    "smsp__warps_eligible.avg.per_cycle_active": "Eligible Warps Per Scheduler",
    "smsp__average_warp_latency_per_inst_issued.ratio": "Warp Cycles Per Issued Instruction",
    "smsp__average_warps_active_per_inst_executed.ratio": "Warp Cycles Per Executed Instruction",
    "smsp__thread_inst_executed_per_inst_executed.ratio": "Avg. Active Threads Per Warp",
    "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio": (
        "Avg. Not Predicated Off Threads Per Warp"
    ),
    "smsp__inst_executed.sum": "Executed Instructions",
    "smsp__inst_issued.sum": "Issued Instructions",
    "launch__block_size": "Block Size",
    "launch__grid_size": "Grid Size",
    "launch__cluster_size": "Cluster Size",
    "launch__thread_count": "Threads",
    "launch__registers_per_thread": "Registers Per Thread|# Registers",
    "launch__shared_mem_config_size": "Shared Memory Configuration Size",
    "launch__shared_mem_per_block_driver": "Driver Shared Memory Per Block",
    "launch__shared_mem_per_block_dynamic": "Dynamic Shared Memory Per Block",
    "launch__shared_mem_per_block_static": "Static Shared Memory Per Block",
    "launch__sm_count": "# SMs",
    "launch__stack_size": "Stack Size",
    "launch__waves_per_multiprocessor": "Waves Per SM",
    "launch__occupancy_limit_barriers": "Block Limit Barriers",
    "launch__occupancy_limit_blocks": "Block Limit SM",
    "launch__occupancy_limit_registers": "Block Limit Registers",
    "launch__occupancy_limit_shared_mem": "Block Limit Shared Mem",
    "launch__occupancy_limit_warps": "Block Limit Warps",
    "sm__maximum_warps_avg_per_active_cycle": "Theoretical Active Warps per SM",
    "sm__maximum_warps_per_active_cycle_pct": "Theoretical Occupancy",
    f"sm__warps_active{_ACTIVE}": "Achieved Occupancy",
    "sm__warps_active.avg.per_cycle_active": "Achieved Active Warps Per SM",
    "smsp__inst_executed_op_branch.sum": "Branch Instructions",
    "smsp__sass_average_branch_targets_threads_uniform.pct": "Branch Efficiency",
    "smsp__sass_branch_targets_threads_divergent.avg": "Avg. Divergent Branches",
}
_IDS = {label.lower(): id_ for id_, labels in _LABELS.items() for label in labels.split("|")}
_RAW_ID = re.compile(r"(?:.* \()?((?:[\w.:]+__|(?:memory|inst|thread|branch)_)[\w.:]+)\)?")
_PIPES = ("alu", "fma", "fp64", "tensor", "tc")

_NANOSECONDS = {
    **dict.fromkeys(("ns", "nsec", "nsecond"), 1.0),
    **dict.fromkeys(("us", "µs", "μs", "usec", "usecond"), 1e3),
    **dict.fromkeys(("ms", "msec", "msecond"), 1e6),
    **dict.fromkeys(("s", "sec", "second"), 1e9),
}
_PREFIXES = {"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "p": 1e15}
_PREFIXED = re.compile(r"([kmgtp])(?:byte|b|hz|cycle|inst|sector|request|thread|warp)")

# A rule describes a stall without naming it. Its first sentence tells which one it is.
_STALLS = {
    "long_scoreboard": "scoreboard dependency on a L1TEX",
    "short_scoreboard": "scoreboard dependency on a MIO",
    "lg_throttle": "local and global (LG)|local/global instruction queue",
    "mio_throttle": "MIO (memory input/output) instruction queue|MIO instruction queue",
    "tex_throttle": "queue for texture operations|TEX instruction queue",
    "math_pipe_throttle": "execution pipe|math execution",
    "barrier": "CTA barrier",
    "membar": "memory barrier",
    "branch_resolving": "branch target",
    "dispatch_stall": "dispatch stall",
    "drain": "after EXIT",
    "imc_miss": "constant cache",
    "misc": "miscellaneous",
    "no_instruction": "fetch an instruction|next instruction fetched",
    "not_selected": "scheduler to select|not being selected",
    "sleeping": "sleep state",
    "wait": "fixed latency",
    "gmma": "WARPGROUP|GMMA",
}
_STALL = re.compile(r"spends (\d+(?:\.\d+)?) cycles being stalled ([^.]*)")
_EXCESS = re.compile(r"total of (\d+) excessive (sectors|wavefronts) \(\d+% of the total (\d+) ")
_EXCESS_IDS = {
    "sectors": "memory_l2_theoretical_sectors_global",
    "wavefronts": "memory_l1_wavefronts_shared",
}
_CONFLICTS = re.compile(
    r"across all (\d+) shared (load|store) requests\. ?This results in (\d+) bank conflicts"
    r".{,60}? overall (\d+) wavefronts"
)
_SECTOR_USE = re.compile(
    r"pattern for (global|local) (load|store)s .{,60}?only (\d+\.\d+) of the 32 bytes"
)
_BUSIEST_PIPE = re.compile(
    r"(\w+) is the highest-utilized pipeline \((\d+\.\d+)%\) based on (active|elapsed) cycles"
)
_OPERATIONS = {"load": "ld", "store": "st"}


@lru_cache(maxsize=1 << 14)
def metric_id(label: str, unit: str, table: str = "") -> str | None:
    """The raw id of what ncu shows as `label`, under the heading `table`. None if unknown."""
    label = label.lower()
    if raw := _RAW_ID.fullmatch(label):
        return raw[1]
    if label == "memory throughput" and "/" in unit:
        return "dram__bytes.sum.per_second"
    if label.startswith("stall ") and "not issued" not in table.lower():
        reason = label.removeprefix("stall ").replace(" ", "_")
        return _stall_id(reason) if reason in _STALLS else None
    if cycles := re.search(r"% of (active|elapsed) cycles", table):
        return _pipe_id(label, cycles[1])
    if label == "sm: pipe tensor cycles active":
        return _pipe_id("tensor", "elapsed")
    return _IDS.get(label) or _IDS.get(f"{label} [{unit}]")


def nanoseconds_in(unit: str) -> float | None:
    """How many nanoseconds `unit` is. None if it is not a unit of time."""
    return _NANOSECONDS.get(unit.lower())


@lru_cache(maxsize=1 << 10)
def scale_of(unit: str) -> float:
    """What turns a value in `unit` into nanoseconds, bytes, a count, or any of them per second."""
    above, _, below = unit.partition("/")
    scale = nanoseconds_in(above) or _prefix(above)
    if period_ns := nanoseconds_in(below):
        return scale * 1e9 / period_ns
    return scale / _prefix(below)


def figures_in(advice: str) -> dict[str, float]:
    """The counters that a rule quotes, which the details page shows nowhere else."""
    figures: dict[str, float] = {}
    for excess, kind, total in _EXCESS.findall(advice):
        figures[f"derived__{_EXCESS_IDS[kind]}_excessive"] = float(excess)
        figures[_EXCESS_IDS[kind]] = float(total)
        figures[f"{_EXCESS_IDS[kind]}_ideal"] = float(total) - float(excess)
    for requests, operation, conflicts, wavefronts in _CONFLICTS.findall(advice):
        op = _OPERATIONS[operation]
        figures[f"smsp__sass_inst_executed_op_shared_{op}.sum"] = float(requests)
        figures[f"l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{op}.sum"] = float(conflicts)
        figures[f"l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{op}.sum"] = float(wavefronts)
    for space, operation, used in _SECTOR_USE.findall(advice):
        access = f"mem_{space}_op_{_OPERATIONS[operation]}"
        figures[f"smsp__sass_average_data_bytes_per_sector_{access}.ratio"] = float(used)
    for pipe, share, cycles in _BUSIEST_PIPE.findall(advice):
        if id_ := _pipe_id(pipe.lower(), cycles):
            figures[id_] = float(share)
    for stalled, cause in _STALL.findall(advice):
        reasons = [reason for reason in _STALLS if _describes(cause, reason)]
        if len(reasons) == 1:
            figures[_stall_id(reasons[0])] = float(stalled)
    return figures


def _describes(cause: str, reason: str) -> bool:
    return any(phrase in cause for phrase in _STALLS[reason].split("|"))


def _stall_id(reason: str) -> str:
    return f"smsp__average_warps_issue_stalled_{reason}_per_issue_active.ratio"


def _pipe_id(label: str, cycles: str) -> str | None:
    pipe = label.removesuffix(" (all)")
    if pipe not in _PIPES:
        return None
    return f"sm__pipe_{pipe}_cycles_active.avg.pct_of_peak_sustained_{cycles}"


def _prefix(unit: str) -> float:
    prefixed = _PREFIXED.fullmatch(unit.lower())
    return _PREFIXES[prefixed[1]] if prefixed else 1.0
