"""A line's costs in words."""

from collections.abc import Iterator

from ktui.code.costs import KernelCosts, LineCost
from ktui.code.glossary import stall_words
from ktui.language import tr
from ktui.model.code_words import kinds_in_words, spills_in_words

LEAST_SHARE = 0.005
"""A share below this would be shown as 0%."""

_NOTABLY_ELSEWHERE = 0.03


def percent(share: float) -> str:
    """A share of the samples, in whole percent."""
    return f"{share:.0%}" if share >= LEAST_SHARE else "<1%"


def stall_in_brief(line: LineCost) -> str:
    """A line's main stall in two or three words. It is empty for a line without samples."""
    if line.stall in ("long_scoreboard", "lg_throttle") and line.local_sectors > line.sectors:
        return tr("local memory")
    if line.stall == "short_scoreboard":
        # The same stall covers special functions, conversions and reading a thread's index.
        return tr("shared memory") if line.wavefronts else tr("special unit")
    if line.stall == "mio_throttle" and not line.wavefronts:
        return tr("special unit queue")
    return stall_words(line.stall) if line.stall else ""


def waste_in_words(line: LineCost) -> Iterator[str]:
    """How much more memory traffic a line makes than it needs."""
    if line.sector_ratio:
        yield tr("{ratio:.2g}x the sectors that it needs", ratio=line.sector_ratio)
    if line.conflict_ways:
        yield tr("{ways:.2g}-way bank conflicts", ways=line.conflict_ways)


def line_figures(costs: KernelCosts, line: LineCost) -> Iterator[str]:
    """All that is known of a line, a phrase each, the most telling first."""
    if line.share:
        caused = tr("{share} of the samples", share=percent(line.share))
        if abs(line.share - line.landed) >= _NOTABLY_ELSEWHERE:
            caused += tr(" (ncu sampled {share} here)", share=percent(line.landed))
        yield caused
    if line.called >= LEAST_SHARE:
        yield tr("{share} in what it calls", share=percent(line.called))
    yield from waste_in_words(line)
    counts = costs.census_of(line)
    yield from kinds_in_words(counts)
    if counts.get("local"):
        yield spills_in_words(counts)
    if count := len(line.own):
        yield tr("1 instruction") if count == 1 else tr("{count} instructions", count=count)
