"""How many warps of a kernel fit on a multiprocessor, by the rules of CUDA's own calculator."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ktui.language import tr, translatable


class _Multiprocessor(NamedTuple):
    warps: int
    blocks: int
    shared_kb: int


_MULTIPROCESSORS = {
    "sm_70": _Multiprocessor(64, 32, 96),
    "sm_75": _Multiprocessor(32, 16, 64),
    "sm_80": _Multiprocessor(64, 32, 164),
    "sm_86": _Multiprocessor(48, 16, 100),
    "sm_87": _Multiprocessor(48, 16, 164),
    "sm_89": _Multiprocessor(48, 24, 100),
    "sm_90": _Multiprocessor(64, 32, 228),
    "sm_100": _Multiprocessor(64, 32, 228),
    "sm_103": _Multiprocessor(64, 32, 228),
    "sm_120": _Multiprocessor(48, 24, 100),
    "sm_121": _Multiprocessor(48, 24, 100),
}
_WARP, _MOST_THREADS = 32, 1024
_PARTITIONS, _REGISTERS_PER_PARTITION, _REGISTER_UNIT = 4, 16384, 256
_LIMITER_WORDS = {
    "registers": translatable("registers"),
    "shared": translatable("shared memory"),
    "warps": translatable("the block's size"),
    "blocks": translatable("blocks that are too small"),
}


@dataclass(frozen=True)
class Occupancy:
    """The share of a multiprocessor's warps that a kernel can hold, with blocks of `threads`."""

    percent: float
    limiters: tuple[str, ...]
    """Of `registers`, `shared`, `warps` and `blocks`. Nothing limits a kernel at 100%."""
    threads: int
    is_launched: bool
    """If not, `threads` is the best size for a block, which has no dynamic shared memory."""

    @property
    def words(self) -> str:
        """The figure and its limiter, for a reader."""
        wording = tr("occupancy {percent}") if self.is_launched else tr("occupancy up to {percent}")
        figure = wording.format(percent=f"{self.percent:.0f}%")
        if not self.limiters:
            return figure
        limiter = tr(", ").join(tr(_LIMITER_WORDS[each]) for each in self.limiters)
        return tr("{figure}, limited by {limiter}", figure=figure, limiter=limiter)


def occupancy(
    architecture: str, registers: int, shared_bytes: int, threads: int | None
) -> Occupancy | None:
    """Return a launch's theoretical occupancy, or without `threads` the best that any could have.

    It is None for an architecture whose limits ktui does not know.
    """
    architecture = architecture.rstrip("af")
    sm = _MULTIPROCESSORS.get(architecture)
    if sm is None:
        return None
    is_before_ampere = architecture in ("sm_70", "sm_75")
    reserved_bytes, shared_unit = (0, 256) if is_before_ampere else (1024, 128)
    block_bytes = _rounded_up(shared_bytes + reserved_bytes, shared_unit)
    warp_registers = _rounded_up(max(registers, 1) * _WARP, _REGISTER_UNIT)
    warps_by_registers = _REGISTERS_PER_PARTITION // warp_registers * _PARTITIONS

    def with_blocks_of(size: int) -> Occupancy:
        warps = math.ceil(size / _WARP)
        limits = {
            "registers": warps_by_registers // warps,
            "shared": sm.shared_kb * 1024 // max(block_bytes, 1),
            "warps": sm.warps // warps,
            "blocks": sm.blocks,
        }
        blocks = min(limits.values())
        is_full = blocks * warps == sm.warps
        limiters = () if is_full else tuple(name for name in limits if limits[name] == blocks)
        if threads is None:
            limiters = tuple(each for each in limiters if each in ("registers", "shared"))
        return Occupancy(100 * blocks * warps / sm.warps, limiters, size, threads is not None)

    sizes = [threads] if threads else range(_MOST_THREADS, 0, -_WARP)
    return max(map(with_blocks_of, sizes), key=lambda each: each.percent)


def _rounded_up(value: int, unit: int) -> int:
    return math.ceil(value / unit) * unit
