"""Causes in one kernel. A rule that lacks its counters finds nothing.

Each gives the share of the kernel's time at stake: the waste, times how busy the wasted unit is.
"""

import math
import re
from collections.abc import Iterator

from ktui.language import tr
from ktui.profiles.bounds import SATURATED, busiest
from ktui.profiles.finding import Finding, quotes
from ktui.profiles.metrics import MetricValue
from ktui.techniques.technique import Symptom

MetricValues = dict[str, MetricValue]

# These three are the thresholds of Nsight Compute's rules.
_EXCESS_PERCENT = 10
_FEW_THREADS = 24
_TAIL_SHARE = 0.2
# Even 16-byte accesses by a whole warp need no more sectors than this.
_MOST_SECTORS = 16
_FEW_SECTOR_BYTES = 16
_BUSY_FMA = 50
_BUSY_FMA_IN_A_PRODUCT = 10
_PRODUCT = re.compile(r"gemm|matmul|conv(?!ert)|attn|attention", re.IGNORECASE)


def load_of(values: MetricValues, *units: str) -> float:
    """How busy the first of these units is, as a share. Unknown counts as half."""
    return next((values[unit].number / 100 for unit in units if unit in values), 0.5)


def uncoalesced(values: MetricValues) -> Iterator[Finding]:
    sectors = busiest(values, "load_sectors", "store_sectors")
    used = [values[n].number for n in ("load_sector_bytes", "store_sector_bytes") if n in values]
    why = tr("Neighbouring threads touch distant addresses, so most of each sector is wasted.")
    if excess := values.get("excess_sectors"):
        waste, target = excess.number / 100, "excess_sectors"
    elif sectors and sectors.number > _MOST_SECTORS:
        waste, target = 1 - _MOST_SECTORS / sectors.number, sectors.metric.name
    elif used and min(used) <= _FEW_SECTOR_BYTES:
        is_load = "load_sector_bytes" in values and values["load_sector_bytes"].number == min(used)
        # Halved, as this counter cannot tell a stride from a broadcast.
        waste, target = (1 - min(used) / 32) / 2, f"{'load' if is_load else 'store'}_sector_bytes"
        why += " " + tr("A warp that reads one address looks the same, and is harmless.")
    else:
        return
    if waste * 100 >= _EXCESS_PERCENT:
        kinds = (f"{op}_{n}" for op in ("load", "store") for n in ("sector_bytes", "sectors"))
        shown = quotes(values, "excess_sectors", *kinds)
        stake = waste * load_of(values, "memory_throughput")
        yield Finding(
            Symptom.UNCOALESCED, tr("Uncoalesced global access"), why, shown, target, stake
        )


def bank_conflicts(values: MetricValues) -> Iterator[Finding]:
    excess = values.get("excess_wavefronts")
    if excess and excess.number >= _EXCESS_PERCENT:
        yield Finding(
            Symptom.BANK_CONFLICTS,
            tr("Shared-memory bank conflicts"),
            tr("Threads of a warp hit the same bank, and their accesses take turns."),
            quotes(values, "excess_wavefronts", "bank_conflicts", "shared_throughput"),
            "excess_wavefronts",
            excess.number / 100 * load_of(values, "shared_throughput", "l1_throughput"),
        )


def spills(values: MetricValues) -> Iterator[Finding]:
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
    stake = 0.2
    if target == "spills" and (executed := values.get("instructions")) and executed.number:
        # A trip to local memory costs many ordinary instructions.
        stake = min(0.5, 10 * values["spills"].number / executed.number)
    yield Finding(Symptom.SPILLS, title, why, quotes(values, *names, "registers"), target, stake)


def divergence(values: MetricValues) -> Iterator[Finding]:
    # Not branch efficiency, which reads 0% for a kernel without conditional branches.
    active = values.get("active_threads")
    if active and active.number < _FEW_THREADS:
        yield Finding(
            Symptom.DIVERGENCE,
            tr("Divergence: {count:.1f} of 32 threads are active", count=active.number),
            tr("Threads of a warp take different branches, leave early, or were never launched."),
            quotes(values, "active_threads", "threads"),
            "active_threads",
            (1 - active.number / 32) * load_of(values, "sm_throughput"),
        )


def idle_multiprocessors(values: MetricValues) -> Iterator[Finding]:
    blocks, sms, waves = (values.get(name) for name in ("blocks", "sms", "waves"))
    if blocks and sms and 0 < blocks.number < sms.number:
        idle = 1 - blocks.number / sms.number
        title = tr("Small grid: {blocks} blocks for {sms} SMs", blocks=blocks, sms=sms)
        why, target = tr("The other multiprocessors have nothing to do."), "blocks"
    elif waves and waves.number > 1:
        idle = 1 - waves.number / math.ceil(waves.number)
        title = tr("Tail wave: {waves} waves of blocks", waves=waves)
        why, target = tr("The last wave fills only part of the card."), "waves"
    else:
        return
    if idle >= _TAIL_SHARE and not is_saturated(values):
        shown = quotes(values, "blocks", "sms", "waves")
        yield Finding(Symptom.TAIL_WAVE, title, why, shown, target, min(idle, headroom(values)))


def idle_tensor_cores(name: str, values: MetricValues) -> Iterator[Finding]:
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
            0.5 if is_product else fma.number / 200,
        )


def is_saturated(values: MetricValues) -> bool:
    top = busiest(values)
    return top is not None and top.number >= SATURATED


def headroom(values: MetricValues) -> float:
    """The share of the time that could go before the busiest unit is at its peak."""
    top = busiest(values)
    return max(0, 1 - top.number / 100) if top else 0.5
