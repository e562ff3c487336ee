"""Joining a profiler's counts to listings, and naming the lines behind each metric."""

import re
from collections.abc import Callable, Mapping, Sequence

from ktui.code.costs import KernelCosts, LineCost
from ktui.code.store import CodeStore
from ktui.model.code import Listing, SampledKernel, SourceLine, mnemonic_of
from ktui.model.evidence import KernelLines
from ktui.model.launch import Launch

HOTTEST = "samples"
"""Among the culprits, the lines with the most samples of any kind."""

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

    Instances of a template may differ only in constants. They are then told apart by the numbers
    in their names, and where that fails they get no counts.
    """
    found = {}
    for key, listing in listings.items():
        mnemonics = tuple(mnemonic_of(each.text) for each in listing.sass)
        alike = [
            each
            for each in sampled
            if each.mnemonics == mnemonics and _stem(each.name) == _stem(listing.name)
        ]
        has_twins = any(
            each.name != listing.name and _stem(each.name) == _stem(listing.name)
            for each in listings.values()
        )
        if len(alike) > 1 or has_twins:
            alike = [each for each in alike if _arguments(each.name) == _arguments(listing.name)]
        if len(alike) == 1:
            found[key] = alike[0]
    return found


def is_named_alike(one: str, other: str) -> bool:
    """Whether two tools' spellings, such as `k<(int)4>(float *)` and `k<4>`, are of one kernel."""
    return _stem(one) == _stem(other) and _arguments(one) == _arguments(other)


def _bare(name: str) -> str:
    return re.sub(r"\(anonymous namespace\)::|<unnamed>::", "", name)


def _stem(name: str) -> str:
    return re.split(r"[\s:]", re.split(r"[<(]", _bare(name))[0].strip())[-1]


def _arguments(name: str) -> list[str]:
    """The numbers and the types' names between a template's brackets."""
    inside = re.sub(r"\((?:unsigned )?\w+(?: long)?\)(?=-?\d)", "", _bare(name)).partition("(")[0]
    inside = inside.partition("<")[2].replace("true", "1").replace("false", "0")
    return re.findall(r"\d+(?=[ul]*\b)|\w+", re.sub(r"(?<=\d)[ul]+\b", "", inside))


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
