"""Which instructions caused a stall.

A sample lands on the instruction that cannot issue, which is seldom the one at fault: it is the
first to use a load's result, or the next to need a queue that others have filled.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from ktui.model.code import Instruction, InstructionCounts, mnemonic_of, opcode_of

Blame = Mapping[int, float]
"""Instructions by their indices, each with its part of the blame. The parts add up to 1."""

# Those that go through L1's path to memory. All other waits on a scoreboard count as short.
_LONG = {"LDG", "STG", "LD", "ST", "LDL", "STL", "ATOM", "ATOMG", "RED", "REDG", "LDGSTS"}
_LONG |= {"TEX", "TLD", "TLD4", "TXD", "SULD", "SUST", "SYNCS"}
_STORES = ("STG", "ST", "STL", "RED", "REDG")
_LEAVING = ("BRA", "EXIT", "RET", "BRX", "JMP")
_SCOREBOARDS = range(6)


def _sectors(counts: InstructionCounts) -> int:
    return counts.sectors + counts.local_sectors


def _wavefronts(counts: InstructionCounts) -> int:
    return counts.wavefronts


class Waits:
    """The stalls within one kernel, whose instructions have these counts."""

    def __init__(self, code: Sequence[Instruction], counts: Sequence[InstructionCounts]) -> None:
        self._code = code
        self._counts = counts
        self._mnemonics = [mnemonic_of(each.text) for each in code]
        # One bit for each setting of a scoreboard: by a result, or by operands yet to be read.
        self._signals = [
            (index, scoreboard, is_result)
            for index, each in enumerate(code)
            for scoreboard, is_result in ((each.result_on, True), (each.operands_on, False))
            if scoreboard is not None and counts[index].executed
        ]
        self._set_by = [0] * len(code)
        self._on_scoreboard = [0] * len(_SCOREBOARDS)
        for bit, (index, scoreboard, _) in enumerate(self._signals):
            self._set_by[index] |= 1 << bit
            self._on_scoreboard[scoreboard] |= 1 << bit

    def named(self, index: int, stall: str) -> str:
        """ncu counts the wait for a warpgroup's matrix product as one at a barrier."""
        is_after_barrier = any(self._is(each, "BAR") for each in self._before[index])
        if stall == "barrier" and self._is(index, "WARPGROUP") and not is_after_barrier:
            return "gmma"
        return stall

    def awaited(self, index: int, stall: str) -> Blame:
        """What an instruction was waiting for, or nothing if its stall was no wait for another."""
        if stall == "barrier":
            return _parts({each: 1 for each in self._before[index] if self._is(each, "BAR")})
        if stall not in ("long_scoreboard", "short_scoreboard"):
            return {}
        is_long = stall == "long_scoreboard"
        traffic = _sectors if is_long else _wavefronts
        pending = self._pending[index]
        needed = [
            each
            for each, _ in self._signals_in(pending & self._cleared_by(index))
            if (self._mnemonics[each] in _LONG) == is_long
        ]
        if not any(traffic(self._counts[each]) for each in needed):
            return _parts({each: self._counts[each].executed for each in needed})
        # Loads that are in flight together delay each other, whichever is needed first.
        in_flight = [each for each, is_result in self._signals_in(pending) if is_result]
        return _parts({each: traffic(self._counts[each]) for each in (*needed, *in_flight)})

    @cached_property
    def congestion(self) -> dict[str, Blame]:
        """For each stall on a full queue, the instructions that fill it needlessly.

        The parts add up to the share of the queue's traffic that is waste. The rest is nobody's
        fault. A finished warp's wait is for all stores.
        """

        def waste(
            of: Callable[[InstructionCounts], int], traffic: Callable[[InstructionCounts], int]
        ) -> Blame:
            total = sum(map(traffic, self._counts))
            amounts = enumerate(map(of, self._counts))
            return {index: amount / total for index, amount in amounts if amount and total}

        stores = [index for index in range(len(self._code)) if self._is(index, *_STORES)]
        return {
            "lg_throttle": waste(lambda each: each.excess_sectors + each.local_sectors, _sectors),
            "mio_throttle": waste(lambda each: each.excess_wavefronts, _wavefronts),
            "drain": _parts({index: _sectors(self._counts[index]) for index in stores}),
        }

    def _is(self, index: int, *mnemonics: str) -> bool:
        return self._mnemonics[index] in mnemonics

    def _signals_in(self, bits: int) -> Iterator[tuple[int, bool]]:
        while bits:
            bit = bits.bit_length() - 1
            bits ^= 1 << bit
            index, _, is_result = self._signals[bit]
            yield index, is_result

    def _cleared_by(self, index: int) -> int:
        waits_on = self._code[index].waits_on
        return sum(self._on_scoreboard[each] for each in _SCOREBOARDS if waits_on >> each & 1)

    @cached_property
    def _pending(self) -> list[int]:
        """The signals that may be set as a warp comes to each instruction, along any path."""
        executed = [index for index, each in enumerate(self._counts) if each.executed]
        cleared = {index: self._cleared_by(index) for index in executed}
        before, after = [0] * len(self._code), [0] * len(self._code)
        has_grown = True
        while has_grown:
            has_grown = False
            for index in executed:
                for earlier in self._before[index]:
                    before[index] |= after[earlier]
                left = before[index] & ~cleared[index] | self._set_by[index]
                has_grown |= left != after[index]
                after[index] = left
        return before

    @cached_property
    def _before(self) -> list[list[int]]:
        """The instructions that can run just before each one."""
        before: list[list[int]] = [[] for _ in self._code]
        for index, each in enumerate(self._code):
            if self._is(index, "BRA", "CALL"):
                for target in each.targets:
                    if target < len(before):
                        before[target].append(index)
            is_conditional = each.text.startswith("@") or "," in each.text
            is_certain = not is_conditional and opcode_of(each.text) != "BRA.CONV"
            if index + 1 < len(before) and not (self._is(index, *_LEAVING) and is_certain):
                before[index + 1].append(index)
        return before


def _parts(amounts: Mapping[int, int]) -> Blame:
    total = sum(amounts.values())
    return {index: amount / total for index, amount in amounts.items() if amount}
