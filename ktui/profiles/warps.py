"""Too few warps, and what the warps wait for."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ktui.language import tr, translatable
from ktui.profiles.bounds import busiest
from ktui.profiles.causes import MetricValues, headroom, is_saturated
from ktui.profiles.finding import Basis, Finding, Quote, quotes
from ktui.techniques.technique import Symptom

SM_THREADS = "device__attribute_max_threads_per_multiprocessor"
SM_REGISTERS = "device__attribute_max_registers_per_multiprocessor"
SM_SHARED = "device__attribute_max_shared_memory_per_multiprocessor"

_LOW_OCCUPANCY = 50
_FAR_BELOW = 0.6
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
    achieved, ceiling = values.get("occupancy"), values.get("max_occupancy")
    if is_saturated(values):
        return  # More warps would only queue for the same unit.
    if ceiling is None:
        yield from () if _TUNED.search(name) else _estimated_occupancy(values, counters)
    elif 0 < ceiling.number <= _LOW_OCCUPANCY:
        limits = {name: values[name].number for name in _LIMITERS if name in values}
        shown = quotes(values, "max_occupancy", "occupancy", *_LIMITERS)
        found = _limited(values, ceiling.number, limits, shown, Basis.MEASURED)
        yield replace(found, at_stake=None) if _TUNED.search(name) else found
    elif achieved and achieved.number < min(_LOW_OCCUPANCY, _FAR_BELOW * ceiling.number):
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


def _limited(
    values: MetricValues,
    percent: float,
    limits: dict[str, float],
    shown: tuple[Quote, ...],
    basis: Basis,
) -> Finding:
    fewest = [tr(_LIMITERS[name]) for name in limits if limits[name] == min(limits.values())]
    share, limiter = f"{percent:.1f}%", ", ".join(fewest) or tr("an unknown resource")
    measured = basis is Basis.MEASURED
    return Finding(
        Symptom.LOW_OCCUPANCY,
        tr("Low occupancy: {share}, limited by {limiter}", share=share, limiter=limiter),
        tr("Few warps fit on a multiprocessor. That matters unless each hides its own latency."),
        (*shown, *quotes(values, "registers", "shared_bytes", "threads")),
        "max_occupancy" if measured else "shared_bytes" if _by_shared(limits) else "registers",
        (1 - percent / 100) * headroom(values) / 2,
        basis,
    )


def _by_shared(limits: dict[str, float]) -> bool:
    return limits.get("limit_shared") == min(limits.values())


def _estimated_occupancy(values: MetricValues, counters: Mapping[str, float]) -> Iterator[Finding]:
    """From the launch's resources, for a trace. Registers go to a warp in units of 256."""
    needed = ("registers", "shared_bytes", "threads")
    room = [counters.get(name, 0) for name in (SM_THREADS, SM_REGISTERS, SM_SHARED)]
    if not (all(room) and all(name in values for name in needed)):
        return
    registers, shared, threads = (values[name].number for name in needed)
    warps = math.ceil(threads / 32)
    if not (warps and registers):
        return
    limits = {
        "limit_warps": room[0] // (32 * warps),
        "limit_registers": room[1] // (math.ceil(registers / 8) * 256 * warps),
        "limit_shared": room[2] // shared if shared else math.inf,
    }
    percent = 100 * min(limits.values()) * warps * 32 / room[0]
    if 0 < percent < _LOW_OCCUPANCY:
        shown = (Quote(tr("theoretical occupancy"), f"{percent:.1f}%", Basis.ESTIMATED),)
        yield _limited(values, percent, limits, shown, Basis.ESTIMATED)


def top_stalls(values: MetricValues) -> Iterator[Finding]:
    issuing = values.get("issue_active")
    top = busiest(values, *(f"stall_{reason}" for reason in _STALLS))
    if issuing and issuing.number >= _ISSUING_ENOUGH:
        return
    for reason, (symptom, wording) in _STALLS.items():
        stall = values.get(f"stall_{reason}")
        if stall and stall.number >= (_TOP_STALL if stall is top else _MAJOR_STALL):
            waits_for_bandwidth = reason == "long_scoreboard" and is_saturated(values)
            yield Finding(
                Symptom.MEMORY_BOUND if waits_for_bandwidth else symptom,
                tr("Stall: {what}", what=tr(wording)),
                tr("{share} of the cycles between a warp's instructions go to this.", share=stall),
                quotes(values, stall.metric.name, "issue_active", "occupancy"),
                stall.metric.name,
                stall.number / 100 * headroom(values) / 2,
            )
