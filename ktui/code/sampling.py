"""Joining a profiler's counts to listings, and naming the lines behind each metric."""

import re
from collections.abc import Callable, Mapping, Sequence

from ktui.code.costs import KernelCosts, LineCost
from ktui.code.store import CodeStore
from ktui.model.code import Instruction, Listing, SampledKernel, SourceLine, mnemonic_of
from ktui.model.evidence import HOTTEST, KernelLines
from ktui.model.kernel_names import are_one_kernel, stem_of
from ktui.model.launch import Launch

_HEXADECIMAL = re.compile(r"-?0x[0-9a-f]+")
_WITH_ADDRESS = ("BRA", "BRX", "BSSY", "CALL", "RET", "LEPC")
_LINES_NAMED = 3
_LEAST_PART = 0.1


def record_lines(
    store: CodeStore,
    profile_id: str,
    launched: Mapping[Launch, Listing],
    sampled: Sequence[SampledKernel],
) -> tuple[KernelLines, ...]:
    """Store a profile's counts for these kernels, and return the lines that its findings name."""
    listings = {listing.facts.code: listing for listing in launched.values()}
    counts = {code: kernel.counts for code, kernel in matched(listings, sampled).items()}
    store.cite(launch.listing for launch in launched if launch.listing)
    if counts:
        store.write_samples(profile_id, counts)
    lines = []
    for launch, listing in launched.items():
        costs = KernelCosts(listing, counts.get(listing.facts.code))
        lines.append(KernelLines(launch, listing.name, costs.samples > 0, culprits(costs)))
    return tuple(lines)


def matched(
    listings: Mapping[str, Listing], sampled: Sequence[SampledKernel]
) -> dict[str, SampledKernel]:
    """Give each listing, under its key, the counts that were taken of those very instructions."""
    found = {}
    for key, listing in listings.items():
        alike = [each for each in sampled if _is_of(each, listing)]
        # Instances of a template may have the same instructions.
        named = [each for each in alike if are_one_kernel(each.name, listing.name)]
        if len(named or alike) == 1:
            found[key] = (named or alike)[0]
    return found


def _is_of(sampled: SampledKernel, listing: Listing) -> bool:
    if stem_of(sampled.name) != stem_of(listing.name) or len(sampled.texts) != len(listing.sass):
        return False
    return all(map(_agrees, sampled.texts, listing.sass))


def _agrees(sampled: str, own: Instruction) -> bool:
    """Versions of the tools spell modifiers differently, and the loader fills addresses in."""
    if mnemonic_of(sampled) != mnemonic_of(own.text):
        return False
    has_address = own.targets or "(" in own.text or mnemonic_of(own.text) in _WITH_ADDRESS
    return bool(has_address) or _numbers(sampled) == _numbers(own.text)


def _numbers(text: str) -> list[int]:
    values = (int(each, 16) % (1 << 32) for each in _HEXADECIMAL.findall(text))
    return [value for value in values if value]


def culprits(costs: KernelCosts) -> dict[str, tuple[SourceLine, ...]]:
    """The few lines that most of a metric comes from, by the metric's short name."""

    def local_traffic(line: LineCost) -> float:
        return line.local_sectors if costs.counts else costs.census_of(line).get("local", 0)

    def stalled_by(stall: str) -> Callable[[LineCost], float]:
        return lambda line: line.stalls.get(stall, 0)

    stalls = {stall for line in costs.lines.values() for stall in line.stalls}
    measures: dict[str, Callable[[LineCost], float]] = {
        HOTTEST: lambda line: line.share,
        "excess_sectors": lambda line: line.excess_sectors,
        "excess_wavefronts": lambda line: line.excess_wavefronts,
        "spills": local_traffic,
        "active_threads": lambda line: line.idle_threads,
        **{f"stall_{stall}": stalled_by(stall) for stall in sorted(stalls)},
    }
    found = {}
    for metric, measure in measures.items():
        amounts = {place: measure(line) for place, line in costs.lines.items()}
        total = sum(amounts.values())
        largest = sorted(amounts, key=lambda place: -amounts[place])[:_LINES_NAMED]
        named = [place for place in largest if total and amounts[place] >= _LEAST_PART * total]
        if named:
            found[metric] = tuple(named)
    return found
