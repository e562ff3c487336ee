"""Too few warps, and what the warps wait for."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ktui.language import tr, translatable
from ktui.profiles.bounds import busiest
from ktui.profiles.causes import WARP_THREADS, headroom, is_saturated
from ktui.profiles.finding import Basis, Finding, Quote, quotes
from ktui.profiles.metrics import MetricValue, MetricValues
from ktui.techniques.technique import Symptom

SM_THREADS = "device__attribute_max_threads_per_multiprocessor"
SM_REGISTERS = "device__attribute_max_registers_per_multiprocessor"
SM_SHARED = "device__attribute_max_shared_memory_per_multiprocessor"

_LOW_OCCUPANCY_PERCENT = 50
_FAR_BELOW = 0.6
# A warp gets its registers in units of this many.
_REGISTER_UNIT = 256
# As in Nsight Compute's stall rule. The largest stall is named from a lower share.
_ISSUING_ENOUGH, _MAJOR_STALL, _TOP_STALL = 80, 30, 20
# Tuned products hold few warps on purpose, and hide latency by pipelining.
_TUNED = re.compile(r"nvjet|cutlass|xmma|gemm_\d+x|s\d+gemm|cudnn|flash|fmha", re.IGNORECASE)

_LIMITERS = {
    "limit_registers": translatable("registers"),
    "limit_shared": translatable("shared memory"),
    "limit_warps": translatable("the block's size"),
    "limit_blocks": translatable("blocks that are too small"),
}
_STALLS = {
    "long_scoreboard": (
        Symptom.LATENCY_BOUND,
        translatable("Warps wait for global or local memory"),
    ),
    "short_scoreboard": (
        Symptom.SHARED_TRAFFIC,
        translatable("Warps wait for shared memory or special functions"),
    ),
    "mio_throttle": (
        Symptom.SHARED_TRAFFIC,
        translatable("The shared-memory instruction queue is full"),
    ),
    "barrier": (Symptom.BARRIER_STALLS, translatable("Warps wait at a barrier")),
    "membar": (Symptom.BARRIER_STALLS, translatable("Warps wait at a memory fence")),
    "lg_throttle": (
        Symptom.MEMORY_BOUND,
        translatable("The global-memory instruction queue is full"),
    ),
    "tex_throttle": (
        Symptom.COMPUTE_BOUND,
        translatable("The texture and FP64 instruction queue is full"),
    ),
    "drain": (Symptom.MEMORY_BOUND, translatable("Finished warps wait for their stores")),
    "math_pipe_throttle": (
        Symptom.COMPUTE_BOUND,
        translatable("Warps wait for a busy arithmetic pipe"),
    ),
    "gmma": (Symptom.LATENCY_BOUND, translatable("Warps wait for a warpgroup's matrix product")),
    "wait": (Symptom.LATENCY_BOUND, translatable("Instructions wait for the one before")),
    "no_instruction": (Symptom.INSTRUCTION_OVERHEAD, translatable("Warps wait for instructions")),
    "branch_resolving": (
        Symptom.INSTRUCTION_OVERHEAD,
        translatable("Warps wait for branch targets"),
    ),
    "imc_miss": (Symptom.LATENCY_BOUND, translatable("Warps wait for constants")),
}


def low_occupancy(
    name: str, values: MetricValues, counters: Mapping[str, float]
) -> Iterator[Finding]:
    """Too few warps on a multiprocessor, and what limits them. `name` is the kernel's."""
    achieved, ceiling = values.get("occupancy"), values.get("max_occupancy")
    if is_saturated(values):
        return  # More warps would only queue for the same unit.
    if ceiling is None and achieved:
        if 0 < achieved.number < _LOW_OCCUPANCY_PERCENT:
            found = _without_a_cause(values, achieved)
            yield replace(found, at_stake=None) if _TUNED.search(name) else found
    elif ceiling is None:
        if not _TUNED.search(name):
            yield from _estimated_occupancy(values, counters)
    elif 0 < ceiling.number <= _LOW_OCCUPANCY_PERCENT:
        limits = {limit: values[limit].number for limit in _LIMITERS if limit in values}
        shown = quotes(values, "max_occupancy", "occupancy", *_LIMITERS)
        found = _limited(values, ceiling.number, limits, shown, Basis.MEASURED)
        yield replace(found, at_stake=None) if _TUNED.search(name) else found
    elif achieved and achieved.number < min(_LOW_OCCUPANCY_PERCENT, _FAR_BELOW * ceiling.number):
        waves = values.get("waves")
        underfilled = waves is not None and waves.number < 1
        cause = tr("too few blocks") if underfilled else tr("short or uneven blocks")
        yield Finding(
            Symptom.LOW_OCCUPANCY if underfilled else Symptom.IMBALANCE,
            tr("Low occupancy: {share}, limited by {limiter}", share=achieved, limiter=cause),
            tr("The multiprocessors have room for many more warps than they get."),
            quotes(values, "occupancy", "max_occupancy", "waves"),
            "occupancy",
            (1 - achieved.number / ceiling.number) * headroom(values) / 2,
        )


def _without_a_cause(values: MetricValues, achieved: MetricValue) -> Finding:
    return Finding(
        Symptom.LOW_OCCUPANCY,
        tr("Low occupancy: {share}", share=achieved),
        tr("The profile does not say what limits it. ncu's Occupancy section would."),
        quotes(values, "occupancy", "blocks", "threads", "sms", "waves"),
        "occupancy",
        (1 - achieved.number / 100) * headroom(values) / 2,
    )


def _limited(
    values: MetricValues,
    percent: float,
    limits: dict[str, float],
    shown: tuple[Quote, ...],
    basis: Basis,
) -> Finding:
    tightest = [limit for limit, blocks in limits.items() if blocks == min(limits.values())]
    share = f"{percent:.1f}%"
    limiter = ", ".join(tr(_LIMITERS[limit]) for limit in tightest) or tr("an unknown resource")
    if basis is Basis.MEASURED:
        target = "max_occupancy"
    elif "limit_shared" in tightest:
        target = "shared_bytes"
    else:
        target = "registers"
    return Finding(
        Symptom.LOW_OCCUPANCY,
        tr("Low occupancy: {share}, limited by {limiter}", share=share, limiter=limiter),
        tr("Few warps fit on a multiprocessor. That matters unless each hides its own latency."),
        (*shown, *quotes(values, "registers", "shared_bytes", "threads")),
        target,
        (1 - percent / 100) * headroom(values) / 2,
        basis,
    )


def _estimated_occupancy(values: MetricValues, counters: Mapping[str, float]) -> Iterator[Finding]:
    """Low occupancy by the launch's resources, for a trace, which has no counter of it."""
    needed = ("registers", "shared_bytes", "threads")
    sm_threads = counters.get(SM_THREADS)
    sm_registers = counters.get(SM_REGISTERS)
    sm_shared_bytes = counters.get(SM_SHARED)
    if not (sm_threads and sm_registers and sm_shared_bytes):
        return
    if any(name not in values for name in needed):
        return
    registers, shared_bytes, threads = (values[name].number for name in needed)
    warps = math.ceil(threads / WARP_THREADS)
    if not (warps and registers):
        return
    registers_per_warp = math.ceil(registers * WARP_THREADS / _REGISTER_UNIT) * _REGISTER_UNIT
    limits = {
        "limit_warps": sm_threads // (WARP_THREADS * warps),
        "limit_registers": sm_registers // (registers_per_warp * warps),
        "limit_shared": sm_shared_bytes // shared_bytes if shared_bytes else math.inf,
    }
    blocks, sms = values.get("blocks"), values.get("sms")
    if blocks and sms and blocks.number < sms.number:
        return  # Each block has a multiprocessor to itself, whatever its resources.
    percent = 100 * min(limits.values()) * warps * WARP_THREADS / sm_threads
    if 0 < percent < _LOW_OCCUPANCY_PERCENT:
        shown = (Quote(tr("theoretical occupancy"), f"{percent:.1f}%", Basis.ESTIMATED),)
        yield _limited(values, percent, limits, shown, Basis.ESTIMATED)


def top_stalls(values: MetricValues) -> Iterator[Finding]:
    """What the warps mostly wait for, unless they issue often enough anyway."""
    issuing = values.get("issue_active")
    top = busiest(values, *(f"stall_{reason}" for reason in _STALLS))
    if issuing and issuing.number >= _ISSUING_ENOUGH:
        return
    for reason, (symptom, wording) in _STALLS.items():
        stall = values.get(f"stall_{reason}")
        enough_percent = _TOP_STALL if stall is top else _MAJOR_STALL
        if stall and stall.number >= enough_percent:
            waits_for_bandwidth = reason == "long_scoreboard" and is_saturated(values)
            yield Finding(
                Symptom.MEMORY_BOUND if waits_for_bandwidth else symptom,
                tr("Stall: {what}", what=tr(wording)),
                tr("{share} of the cycles between a warp's instructions go to this.", share=stall),
                quotes(values, stall.metric.name, "issue_active", "occupancy"),
                stall.metric.name,
                stall.number / 100 * headroom(values) / 2,
            )
