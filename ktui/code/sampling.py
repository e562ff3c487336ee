"""Joining a profiler's counts to listings, and naming the lines behind each metric."""

from collections.abc import Callable, Mapping, Sequence

from ktui.code.costs import KernelCosts, LineCost
from ktui.code.store import CodeStore
from ktui.model.code import Listing, SampledKernel, SourceLine, mnemonic_of
from ktui.model.evidence import HOTTEST, KernelLines
from ktui.model.kernel_names import are_one_kernel, stem_of
from ktui.model.launch import Launch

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
    """Give each listing, under its key, the counts that were taken of the very same instructions.

    Instances of a template may differ only in constants. They are then told apart by the arguments
    in their names, and where that fails they get no counts.
    """
    found = {}
    for key, listing in listings.items():
        mnemonics = tuple(mnemonic_of(each.text) for each in listing.sass)
        alike = [
            each
            for each in sampled
            if each.mnemonics == mnemonics and stem_of(each.name) == stem_of(listing.name)
        ]
        has_twins = any(
            each.name != listing.name and stem_of(each.name) == stem_of(listing.name)
            for each in listings.values()
        )
        if len(alike) > 1 or has_twins:
            alike = [each for each in alike if are_one_kernel(each.name, listing.name)]
        if len(alike) == 1:
            found[key] = alike[0]
    return found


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
