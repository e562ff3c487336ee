"""A kernel's arithmetic by ncu's counters, whose names differ with the architecture."""

import re
from collections.abc import Mapping

HERTZ = "smsp__cycles_elapsed.avg.per_second"

# FLOPs per instruction, as Nsight Compute's roofline counts them. Half precision comes in pairs,
# and so does single precision in GB100's FADD2, FMUL2 and FFMA2.
_PER_CYCLE = {
    f"smsp__sass_thread_inst_executed_op_{form.format(op)}_pred_on.sum.per_cycle_elapsed": (
        lanes * flops
    )
    for form, lanes in (("f{}", 1), ("d{}", 1), ("h{}", 2), ("f{}2", 2))
    for op, flops in (("add", 1), ("mul", 1), ("fma", 2))
}
# A path is a source format, which may be split by the result's format and then by sparsity:
# `fp16` on Hopper, `fp16_dst_fp32` on Blackwell, `fp16_dst_fp32_sparsity_off` on Ampere and Ada.
_TENSOR_PATH = re.compile(
    r"sm__ops_path_tensor_src_(?P<path>\w+)(?<!_realtime)\.sum\.per_(?P<per>second|cycle_elapsed)"
)
_SPLIT = re.compile("_dst_|_sparsity_")


def counts_arithmetic(counter: str) -> bool:
    """Whether this is one of the counters that the rates below are worked out from."""
    return counter == HERTZ or counter in _PER_CYCLE or bool(_TENSOR_PATH.fullmatch(counter))


def ordinary_rate(counters: Mapping[str, float]) -> float:
    """The FLOP/s outside the tensor cores."""
    per_cycle = sum(counters.get(name, 0) * flops for name, flops in _PER_CYCLE.items())
    return per_cycle * counters.get(HERTZ, 0)


def tensor_rates(counters: Mapping[str, float]) -> dict[str, float]:
    """The operations per second on each of the tensor cores' paths that was used.

    The parts of a path are left out where the profile has their total.
    """
    rates: dict[str, float] = {}
    for name, value in counters.items():
        if not (found := _TENSOR_PATH.fullmatch(name)):
            continue
        if found["per"] == "second":
            rates[found["path"]] = value
        else:
            rates.setdefault(found["path"], value * counters.get(HERTZ, 0))
    return {
        path: rate
        for path, rate in rates.items()
        if rate > 0 and not totals_over(path) & set(rates)
    }


def totals_over(path: str) -> set[str]:
    """The paths that this one is a part of."""
    return {path[: split.start()] for split in _SPLIT.finditer(path)}
