"""What each source line costs: its instructions and, given ncu's counts, its samples."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ktui.code.census import census
from ktui.code.waits import Blame, Waits
from ktui.model.code import (
    CallChain,
    CodeStage,
    InstructionCounts,
    Listing,
    SourceLine,
    mnemonic_of,
)

# A warp in these states was ready to issue.
_NOT_STALLS = ("selected", "not_selected")
# The compiler's subroutines call each other, and the user's may call themselves.
_DEEPEST_CALL = 4
_NOTABLE_WASTE, _NOTABLE_WAIT = 0.1, 0.02


def _tally() -> defaultdict[str, float]:
    return defaultdict(float)


def _ratio_to_ideal(total: int, excess: int) -> float | None:
    return total / (total - excess) if _NOTABLE_WASTE * total <= excess < total else None


@dataclass
class LineCost:
    """One line's part of a kernel. Every share is of all the kernel's samples, from 0 to 1."""

    place: SourceLine
    own: list[int] = field(default_factory=list)
    """The indices of the instructions that count towards it."""
    landed: float = 0
    """The share that was sampled on those instructions, which is what ncu shows."""
    stalls: defaultdict[str, float] = field(default_factory=_tally)
    """The share that it causes, by stall. A wait counts for the load, and not for its user."""
    called: float = 0
    """The share that the user's functions cause which are inlined here."""
    awaits: dict[SourceLine, float] = field(default_factory=dict)
    """The share that landed here and that another line causes."""
    sectors: int = 0
    excess_sectors: int = 0
    local_sectors: int = 0
    wavefronts: int = 0
    excess_wavefronts: int = 0
    idle_threads: int = 0

    @property
    def share(self) -> float:
        """All that it causes. With what has no line, the shares of a kernel add up to 1."""
        return sum(self.stalls.values())

    @property
    def stall(self) -> str | None:
        """Its main stall, or `selected` for a line whose warps mostly had nothing to wait for."""
        waits = {name: share for name, share in self.stalls.items() if name not in _NOT_STALLS}
        ready = self.share - sum(waits.values())
        if ready > max(waits.values(), default=0):
            return "selected"
        return max(waits, key=waits.__getitem__, default=None)

    @property
    def sector_ratio(self) -> float | None:
        """Its sectors of global memory over the fewest that would do, if that is notably more."""
        return _ratio_to_ideal(self.sectors, self.excess_sectors)

    @property
    def conflict_ways(self) -> float | None:
        """The same for its wavefronts of shared memory: 32 for a 32-way bank conflict."""
        return _ratio_to_ideal(self.wavefronts, self.excess_wavefronts)

    @property
    def awaited(self) -> SourceLine | None:
        """The line that it waits for the most, if that wait is worth a mention."""
        notable = [line for line, share in self.awaits.items() if share >= _NOTABLE_WAIT]
        return max(notable, key=self.awaits.__getitem__, default=None)


class KernelCosts:
    """A listing by source line. `counts` has an entry for each instruction, if it was profiled."""

    def __init__(self, listing: Listing, counts: Sequence[InstructionCounts] | None = None) -> None:
        self.listing = listing
        self.counts = counts
        self.samples = sum(sum(each.stalls.values()) for each in counts or ())
        self.lines: dict[SourceLine, LineCost] = {}
        self.caused = [0.0] * len(listing.sass)
        """The share that each instruction causes."""
        self._callers: defaultdict[int, list[int]] = defaultdict(list)
        for index, each in enumerate(listing.sass):
            if each.targets and mnemonic_of(each.text) == "CALL":
                self._callers[each.targets[0]].append(index)
        self._owners = [self._chains_of(index) for index in range(len(listing.sass))]
        for index, owners in enumerate(self._owners):
            for place in dict.fromkeys(chain[0] for chain in owners):
                self._line(place).own.append(index)
        if counts:
            self._add_counts(counts)

    def _line(self, place: SourceLine) -> LineCost:
        if place not in self.lines:
            self.lines[place] = LineCost(place)
        return self.lines[place]

    def _chains_of(self, index: int, depth: int = 0) -> Mapping[CallChain, float]:
        """The compiler's subroutines count for the lines that call them, by how often they do."""
        instruction = self.listing.sass[index]
        if instruction.chain:
            return {instruction.chain: 1}
        if instruction.routine is None or depth > _DEEPEST_CALL:
            return {}
        callers = self._callers[instruction.routine]
        calls = [self.counts[each].executed if self.counts else 0 for each in callers]
        weights = calls if any(calls) else [1] * len(callers)
        total = sum(weights)
        chains: defaultdict[CallChain, float] = defaultdict(float)
        for caller, weight in zip(callers, weights, strict=True):
            for chain, part in self._chains_of(caller, depth + 1).items():
                chains[chain] += part * weight / total
        return chains

    def _add_counts(self, counts: Sequence[InstructionCounts]) -> None:
        waits = Waits(self.listing.sass, counts)
        congested = dict.fromkeys(waits.congestion, 0.0)
        wasted = {stall: min(1, sum(blame.values())) for stall, blame in waits.congestion.items()}
        latest = 0
        for index, counted in enumerate(counts):
            # A warp that has just branched or exited is sampled on the next, which may never run.
            latest = index if counted.executed else latest
            for chain, part in self._owners[index].items():
                _add_traffic(self._line(chain[0]), counted, part)
            for reported, samples in counted.stalls.items():
                stall, share = waits.named(index, reported), samples / self.samples
                for chain, part in self._owners[index].items():
                    self._line(chain[0]).landed += share * part
                if stall in congested:
                    congested[stall] += share
                    share *= 1 - wasted[stall]
                blame = waits.awaited(index, stall)
                self._note_wait(index, blame, share)
                for cause, part in (blame or {latest: 1}).items():
                    self._charge(cause if self._owners[cause] else latest, stall, share * part)
        for stall, blame in waits.congestion.items():
            for cause, part in blame.items():
                self._charge(cause, stall, congested[stall] * part)

    def _charge(self, index: int, stall: str, share: float) -> None:
        self.caused[index] += share
        for (own, *callers), part in self._owners[index].items():
            self._line(own).stalls[stall] += share * part
            for caller in callers:
                self._line(caller).called += share * part

    def _note_wait(self, index: int, blame: Blame, share: float) -> None:
        waiting = self.listing.sass[index].chain
        for cause, part in blame.items():
            awaited = self.listing.sass[cause].chain
            if waiting and awaited and waiting[0] != awaited[0]:
                awaits = self._line(waiting[0]).awaits
                awaits[awaited[0]] = awaits.get(awaited[0], 0) + share * part

    @cached_property
    def ranking(self) -> list[LineCost]:
        """The hottest lines first. Without samples, those with the most instructions."""
        if self.samples:
            lines = (line for line in self.lines.values() if line.share)
            return sorted(lines, key=lambda line: -line.share)
        return sorted(self.lines.values(), key=lambda line: -len(line.own))

    @property
    def unplaced(self) -> float:
        """The share of the samples, or else of the instructions, that belongs to no line."""
        if self.samples:
            return max(0, 1 - sum(line.share for line in self.lines.values()))
        return sum(not owners for owners in self._owners) / len(self._owners)

    def census_of(self, line: LineCost) -> dict[str, int]:
        """Count a line's own instructions by kind."""
        return census(self.listing.sass[index] for index in line.own)

    def callers_of(self, line: LineCost) -> list[SourceLine]:
        """The user's lines that a line is inlined at, the one with the most instructions first."""
        chains = (self.listing.sass[index].chain for index in line.own)
        callers = Counter(chain[1] for chain in chains if len(chain) > 1)
        return [place for place, _ in callers.most_common()]

    def rows_of(self, place: SourceLine, stage: CodeStage) -> list[int]:
        """The indices of the rows that were made from a line, or from what is inlined there."""
        if stage is CodeStage.SASS:
            return self._instructions_by_line.get(place, [])
        return [index for index, row in enumerate(self.listing.rows(stage)) if place in row.chain]

    @cached_property
    def _instructions_by_line(self) -> dict[SourceLine, list[int]]:
        by_line: dict[SourceLine, list[int]] = {}
        for index, owners in enumerate(self._owners):
            for place in {place for chain in owners for place in chain}:
                by_line.setdefault(place, []).append(index)
        return by_line


def _add_traffic(line: LineCost, counted: InstructionCounts, part: float) -> None:
    line.sectors += round(counted.sectors * part)
    line.excess_sectors += round(counted.excess_sectors * part)
    line.local_sectors += round(counted.local_sectors * part)
    line.wavefronts += round(counted.wavefronts * part)
    line.excess_wavefronts += round(counted.excess_wavefronts * part)
    line.idle_threads += round(counted.idle_threads * part)
