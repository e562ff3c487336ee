"""The code of one case, ready to be shown."""

from dataclasses import dataclass
from functools import cached_property

from ktui.code.change import counts_of, paired
from ktui.code.costs import KernelCosts
from ktui.code.occupancy import Occupancy, occupancy
from ktui.model.code import CodeStage, InstructionCounts, Listing
from ktui.model.code_change import CodeChange
from ktui.model.kernel_names import shown_names
from ktui.model.launch import Launch


@dataclass(frozen=True, eq=False)
class KernelCode:
    """A kernel with its listing and, if `profile` sampled this very launch, its counts."""

    launch: Launch
    listing: Listing
    profile: str | None = None
    samples: tuple[InstructionCounts, ...] | None = None

    @cached_property
    def costs(self) -> KernelCosts:
        """What each of its lines costs."""
        return KernelCosts(self.listing, self.samples)

    @property
    def counts(self) -> dict[str, int]:
        """Its instructions by kind, its resources and the size of its launch."""
        return counts_of(self.launch, self.listing.facts)

    @property
    def occupancy(self) -> Occupancy | None:
        """Its theoretical occupancy, if ktui knows the architecture."""
        counts = self.counts
        resources = counts["registers"], counts["shared_bytes"], counts.get("threads")
        return occupancy(self.listing.facts.architecture, *resources)


@dataclass(frozen=True, kw_only=True)
class CodeView:
    """What a run launched in one of its `cases`. Without a `run`, all that a build holds."""

    source_hash: str
    kernels: tuple[KernelCode, ...]
    """The one with the most samples first, or else with the most instructions."""
    run: str | None = None
    case: str | None = None
    cases: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()
    """The names of launched kernels that have no listing, such as torch's."""
    is_unedited: bool = False
    """Whether the baseline is the same source."""
    has_baseline: bool = False
    """Whether its run had one. The next two are filled in only where they were asked for."""
    baseline: tuple[KernelCode, ...] = ()
    change: CodeChange | None = None

    @cached_property
    def names(self) -> dict[str, str]:
        """A short name for each kernel, by its full name. No two are alike."""
        return shown_names(each.listing.name for each in self.kernels)

    @property
    def pairs(self) -> list[tuple[KernelCode, KernelCode]]:
        """Each of the baseline's kernels with the one that took its place."""
        by_launch = {id(each.launch): each for each in (*self.baseline, *self.kernels)}
        old, new = ([each.launch for each in side] for side in (self.baseline, self.kernels))
        return [
            (by_launch[id(before)], by_launch[id(after)])
            for before, after in paired(old, new)
            if before and after
        ]

    def is_compared_at(self, stage: CodeStage) -> bool:
        """Whether any kernel has this stage's code on both sides."""
        return any(old.listing.rows(stage) and new.listing.rows(stage) for old, new in self.pairs)


def longest_first(kernels: list[KernelCode]) -> tuple[KernelCode, ...]:
    """Order kernels for a view, with each binary once."""
    distinct = {each.launch.listing: each for each in reversed(kernels)}

    def size(kernel: KernelCode) -> tuple[int, int]:
        samples = sum(sum(each.stalls.values()) for each in kernel.samples or ())
        return samples, len(kernel.listing.sass)

    return tuple(sorted(distinct.values(), key=size, reverse=True))
