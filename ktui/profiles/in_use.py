"""The techniques that a profile shows a kernel to use already, and that are so no advice."""

import re
from collections.abc import Iterator, Mapping

from ktui.model.profile import Profile, ProfiledKernel
from ktui.profiles import flops
from ktui.profiles.metrics import MetricValues, values_of

WGMMA = "sm__inst_executed_pipe_tensor_op_gmma.avg.pct_of_peak_sustained_active"
TMA = "l1tex__m_xbar2l1tex_read_bytes_mem_global_op_tma_ld.sum"

_BY_COUNTER = {
    WGMMA: ("wgmma", "tensor-cores"),
    TMA: ("tma", "async-copy", "vectorised-access"),
    "smsp__inst_executed_op_ldgsts.sum": ("async-copy",),
    "smsp__inst_executed_op_ldsm.sum": ("ldmatrix",),
}
COUNTERS = frozenset(_BY_COUNTER)

# Libraries put their techniques into their kernels' names and template arguments.
_BY_NAME = {
    r"tensor_?op|wmma|gmma|nvjet|[shdi](?:884|1688|16816|16832|8816)|tensor\d+x\d+x\d+": (
        "tensor-cores",
    ),
    r"(?<![a-z])(?:half2?|b?float16|b?fp?16|hgemm)(?![a-z0-9])|f16f16": ("half-precision",),
    r"fp8|float8|e4m3|e5m2": ("fp8", "half-precision"),
    r"tf32": ("tf32",),
    r"vectori[sz]ed": ("vectorised-access",),
    r"nvjet|cublas|cudnn|xmma|^Cijk_|^(?:volta|turing|ampere)_\w*gemm": ("vendor-library",),
    r"flash_?(?:fwd|bwd|attn|attention)|fmha": ("flash-attention", "online-softmax"),
    r"split_?k(?!v|_off)": ("split-k",),
    r"split_?kv": ("split-kv",),
    r"stream_?k(?![a-z])": ("stream-k",),
    r"(?<!non)(?<!non_)persistent": ("persistent-kernel",),
    r"grouped_?(?:gemm|mm)|gemm_?grouped": ("grouped-gemm",),
    r"multi_tensor_apply": ("horizontal-fusion",),
    r"^triton_(?:poi|red|per|tem|for)_": ("graph-compiler",),
    r"warp_?speciali[sz]ed": ("warp-specialisation",),
    r"TMA_LOAD|TmaGmma|KernelTma": ("tma", "async-copy"),
    r"CP_ASYNC|CpAsync": ("async-copy",),
    r"implicit_?gemm": ("implicit-gemm",),
    r"winograd": ("winograd",),
}
# A graph leaves the host nothing to do for a launch.
_BY_GRAPH = ("cuda-graphs", "lighter-dispatch", "no-host-sync", "preallocation")
_HALF_PATH = re.compile(r"(?:fp|bf)16(?!_bf16_tf32)|fp[468]|int")

_MOSTLY_PERCENT = 50
# A kernel without any matrix product can read over 1%.
_BUSY_TENSOR_PERCENT = 5
# A warp's 16-byte loads take 16 sectors, and use all of each.
_WIDE_SECTORS, _FULL_SECTOR_BYTES = 15, 30


def techniques_in(kernel: ProfiledKernel) -> frozenset[str]:
    """The ids of the techniques that a kernel's counters, launches or name show."""
    values = values_of(kernel)
    found = {*_by_name(kernel.name), *_by_counters(kernel.counters, values)}
    if "tensor-cores" in found:
        found.add("tf32")  # It is only a way onto them.
    return frozenset(found)


def techniques_throughout(profile: Profile) -> frozenset[str]:
    """Those that hold for a whole call: of the kernels that take most of its time."""
    times_us: dict[str, float] = {}
    for kernel in profile.kernels:
        for technique in techniques_in(kernel):
            times_us[technique] = times_us.get(technique, 0) + (kernel.total_us or 0)
    enough_us = (profile.total_us or 0) * _MOSTLY_PERCENT / 100
    return frozenset(technique for technique, time_us in times_us.items() if time_us > enough_us)


def is_in_a_graph(values: MetricValues) -> bool:
    """Whether most of a kernel's launches come from a graph."""
    return _reaches(values, "from_graph", _MOSTLY_PERCENT)


def has_wide_loads(values: MetricValues) -> bool:
    """Whether a thread loads 16 bytes at a time."""
    is_dense = _reaches(values, "load_sector_bytes", _FULL_SECTOR_BYTES)
    return is_dense and _reaches(values, "load_sectors", _WIDE_SECTORS)


def _reaches(values: MetricValues, metric: str, least: float) -> bool:
    return metric in values and values[metric].number >= least


def _by_name(name: str) -> Iterator[str]:
    for sign, techniques in _BY_NAME.items():
        if re.search(sign, name, re.IGNORECASE):
            yield from techniques


def _by_counters(counters: Mapping[str, float], values: MetricValues) -> Iterator[str]:
    for counter, techniques in _BY_COUNTER.items():
        if counters.get(counter):
            yield from techniques
    paths = flops.tensor_rates(counters)
    if paths or _reaches(values, "tensor_pipe", _BUSY_TENSOR_PERCENT):
        yield "tensor-cores"
    if any(map(_HALF_PATH.match, paths)):
        yield "half-precision"
    if any("fp8" in path for path in paths):
        yield "fp8"
    if any(path.endswith("sparsity_on") for path in paths):
        yield "structured-sparsity"
    if has_wide_loads(values):
        yield "vectorised-access"
    if is_in_a_graph(values):
        yield from _BY_GRAPH
    if _reaches(values, "overlapped", _MOSTLY_PERCENT):
        yield "multiple-streams"
