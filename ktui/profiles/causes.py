"""Causes in one kernel. A rule that lacks its counters finds nothing.

Each gives the share of the kernel's time at stake: the waste, times how busy the wasted unit is.
"""

import math
import re
from collections.abc import Iterator

from ktui.language import tr
from ktui.profiles.bounds import SATURATED, busiest
from ktui.profiles.finding import Finding, quotes
from ktui.profiles.metrics import MetricValues
from ktui.techniques.technique import Symptom

WARP_THREADS = 32

_SECTOR_BYTES = 32
# These three are the thresholds of Nsight Compute's rules.
_EXCESS_PERCENT = 10
_FEW_THREADS = 24
_TAIL_SHARE = 0.2
_NOTABLE_OVERLAP_PERCENT = 1
# Even 16-byte accesses by a whole warp need no more sectors than this.
_MOST_SECTORS = 16
_FEW_SECTOR_BYTES = 16
_BUSY_FMA = 50
_BUSY_FMA_IN_A_PRODUCT = 10
# Shares of the time that stand in where the counters give none.
_UNKNOWN_SHARE = 0.5
_USUAL_SPILL_SHARE, _MOST_SPILL_SHARE = 0.2, 0.5
_TENSOR_CORES_SAVE = 0.5
# A trip to local memory costs many ordinary instructions.
_INSTRUCTIONS_PER_SPILL = 10
_PRODUCT = re.compile(r"gemm|matmul|conv(?!ert)|attn|attention", re.IGNORECASE)


def _load_of(values: MetricValues, *units: str) -> float:
    """How busy the first of these units that is known is, as a share."""
    for unit in units:
        if unit in values:
            return values[unit].number / 100
    return _UNKNOWN_SHARE


def _above_dram(values: MetricValues, needed: float = 1) -> float:
    """The share of the time that could go before DRAM is at its peak, given this much work."""
    dram = values.get("dram_throughput")
    return max(0, 1 - needed * dram.number / 100) if dram else 1


def uncoalesced(values: MetricValues) -> Iterator[Finding]:
    """Global accesses that waste most of each sector, by the best counter that there is."""
    sectors = busiest(values, "load_sectors", "store_sectors")
    uses = [values[name] for name in ("load_sector_bytes", "store_sector_bytes") if name in values]
    least_used = min(uses, key=lambda use: use.number, default=None)
    why = tr("Neighbouring threads touch distant addresses, so a request needs many sectors.")
    if excess := values.get("excess_sectors"):
        waste, target = excess.number / 100, "excess_sectors"
    elif sectors and sectors.number > _MOST_SECTORS:
        waste, target = 1 - _MOST_SECTORS / sectors.number, sectors.metric.name
    elif least_used and least_used.number <= _FEW_SECTOR_BYTES:
        # Halved, as this counter cannot tell a stride from a broadcast.
        waste, target = (1 - least_used.number / _SECTOR_BYTES) / 2, least_used.metric.name
        why += " " + tr("A warp that reads one address looks the same, and is harmless.")
    else:
        return
    if waste * 100 < _EXCESS_PERCENT:
        return
    accesses = ("load_sector_bytes", "load_sectors", "store_sector_bytes", "store_sectors")
    shown = quotes(values, "excess_sectors", *accesses)
    stake = waste * _load_of(values, "memory_throughput")
    if "l1_hit" in values and "l2_hit" in values:
        # Where the caches serve the extra sectors, DRAM has as much to do afterwards.
        missed = (1 - values["l1_hit"].number / 100) * (1 - values["l2_hit"].number / 100)
        needed = min(1, (1 - waste) / missed) if missed > 0 else 1
        stake = min(stake, _above_dram(values, needed))
    yield Finding(Symptom.UNCOALESCED, tr("Uncoalesced global access"), why, shown, target, stake)


def bank_conflicts(values: MetricValues) -> Iterator[Finding]:
    """Shared-memory accesses that take turns at a bank."""
    excess = values.get("excess_wavefronts")
    if excess and excess.number >= _EXCESS_PERCENT:
        stake = excess.number / 100 * _load_of(values, "shared_throughput", "l1_throughput")
        yield Finding(
            Symptom.BANK_CONFLICTS,
            tr("Shared-memory bank conflicts"),
            tr("Threads of a warp hit the same bank, and their accesses take turns."),
            quotes(values, "excess_wavefronts", "bank_conflicts", "shared_throughput"),
            "excess_wavefronts",
            min(stake, _above_dram(values)),
        )


def spills(values: MetricValues) -> Iterator[Finding]:
    """Registers that spill, or any other use of local memory."""
    names = ("spills", "triton_spills", "local_sectors")
    target = next((name for name in names if name in values and values[name].number), None)
    if target is None:
        return
    if target == "local_sectors":
        title = tr("Local memory is in use")
        why = tr("Registers spill, or an array with a run-time index lives on the stack.")
    else:
        title = tr("Register spills")
        why = tr("Values that do not fit in registers go through local memory.")
    stake = _USUAL_SPILL_SHARE
    executed = values.get("instructions")
    if target == "spills" and executed and executed.number:
        cost = _INSTRUCTIONS_PER_SPILL * values["spills"].number
        stake = min(_MOST_SPILL_SHARE, cost / executed.number)
    yield Finding(Symptom.SPILLS, title, why, quotes(values, *names, "registers"), target, stake)


def divergence(values: MetricValues) -> Iterator[Finding]:
    """Warps in which few threads are active."""
    # Not branch efficiency, which reads 0% for a kernel without conditional branches.
    active = values.get("active_threads")
    if active and active.number < _FEW_THREADS:
        yield Finding(
            Symptom.DIVERGENCE,
            tr("Divergence: {count:.1f} of 32 threads are active", count=active.number),
            tr("Threads of a warp take different branches, leave early, or were never launched."),
            quotes(values, "active_threads", "threads"),
            "active_threads",
            (1 - active.number / WARP_THREADS) * _load_of(values, "sm_throughput"),
        )


def idle_multiprocessors(values: MetricValues) -> Iterator[Finding]:
    """A grid that is smaller than the card, or a last wave that fills little of it.

    Time in which other streams fill the card does not count.
    """
    blocks, sms, waves = (values.get(name) for name in ("blocks", "sms", "waves"))
    if blocks and sms and 0 < blocks.number < sms.number:
        idle = 1 - blocks.number / sms.number
        title = tr("Small grid: {blocks} blocks for {sms} SMs", blocks=blocks, sms=sms)
        if blocks.number == 1:
            title = tr("Small grid: 1 block for {sms} SMs", sms=sms)
        why, target = tr("The other multiprocessors have nothing to do."), "blocks"
    elif waves and waves.number > 1:
        idle = 1 - waves.number / math.ceil(waves.number)
        title = tr("Tail wave: {waves} waves of blocks", waves=waves)
        why, target = tr("The last wave fills only part of the card."), "waves"
    else:
        return
    shown = quotes(values, "blocks", "sms", "waves")
    overlapped, filled = values.get("overlapped"), values.get("filled")
    if overlapped and filled and overlapped.number >= _NOTABLE_OVERLAP_PERCENT:
        unfilled_share = 1 - filled.number / 100
        idle *= unfilled_share
        why = tr(
            "Even with other streams' kernels, part of the card is empty for {share:.0%} of its "
            "time.",
            share=unfilled_share,
        )
        shown += quotes(values, "overlapped", "filled")
    if idle >= _TAIL_SHARE and not is_saturated(values):
        yield Finding(Symptom.TAIL_WAVE, title, why, shown, target, min(idle, headroom(values)))


def idle_tensor_cores(name: str, values: MetricValues) -> Iterator[Finding]:
    """Arithmetic on the FMA pipe that may be a matrix product. `name` is the kernel's."""
    tensor, fma = values.get("tensor_pipe"), values.get("fma_pipe")
    is_product = _PRODUCT.search(name)
    enough = _BUSY_FMA_IN_A_PRODUCT if is_product else _BUSY_FMA
    if tensor and fma and tensor.number < 1 and fma.number >= enough:
        yield Finding(
            Symptom.IDLE_TENSOR_CORES,
            tr("Tensor cores are idle"),
            tr("The arithmetic runs on the FMA pipe. If it is a matrix product, they are faster."),
            quotes(values, "tensor_pipe", "fma_pipe"),
            "tensor_pipe",
            _TENSOR_CORES_SAVE * (1 if is_product else fma.number / 100),
        )


def is_saturated(values: MetricValues) -> bool:
    """Whether some unit of the card is near its peak."""
    top = busiest(values)
    return top is not None and top.number >= SATURATED


def headroom(values: MetricValues) -> float:
    """The share of the time that could go before the busiest unit is at its peak."""
    top = busiest(values)
    return max(0, 1 - top.number / 100) if top else _UNKNOWN_SHARE
