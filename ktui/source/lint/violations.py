"""The rules' names and fixes, and what a rule reports."""

from dataclasses import dataclass
from enum import StrEnum

from ktui.language import tr, translatable
from ktui.model.run import LintFinding


class Target(StrEnum):
    """The hardware that a kernel is linted for."""

    CUDA = "cuda"
    ASCEND = "ascend"


class Rule(StrEnum):
    """A kind of mistake, by the name that reports and ignore comments use."""

    UNMASKED_LOAD = "unmasked-load"
    UNMASKED_STORE = "unmasked-store"
    UNSTABLE_SOFTMAX = "unstable-softmax"
    LOW_PRECISION_ACCUMULATOR = "low-precision-accumulator"
    BLOCK_NOT_CONSTEXPR = "block-not-constexpr"
    BLOCK_NOT_POWER_OF_TWO = "block-not-power-of-two"
    OFFSET_OVERFLOW = "offset-overflow"
    ASCEND_BLOCK_SIZE = "ascend-block-size"
    ASCEND_UNIFIED_BUFFER = "ascend-unified-buffer"
    ASCEND_LOAD_OTHER = "ascend-load-other"
    ASCEND_SCATTERED_ACCESS = "ascend-scattered-access"

    @property
    def fix(self) -> str:
        """How to mend the mistake, in the user's language."""
        return tr(_FIXES[self])

    @property
    def silencer(self) -> str:
        """The comment that switches this rule off for a statement."""
        return f"# ktui: ignore[{self.value}]"


_MASK = translatable(
    "Pass mask=offsets < size for each axis (boundary_check= for a block pointer), "
    "or assert that the block divides the size."
)
_FIXES = {
    Rule.UNMASKED_LOAD: _MASK,
    Rule.UNMASKED_STORE: _MASK,
    Rule.UNSTABLE_SOFTMAX: translatable("Subtract the maximum first: tl.exp(x - tl.max(x, axis))."),
    Rule.LOW_PRECISION_ACCUMULATOR: translatable(
        "Accumulate in tl.float32, and convert once at the end."
    ),
    Rule.BLOCK_NOT_CONSTEXPR: translatable("Annotate the size with `: tl.constexpr`."),
    Rule.BLOCK_NOT_POWER_OF_TWO: translatable(
        "Round up with triton.next_power_of_2, and mask the rest."
    ),
    Rule.OFFSET_OVERFLOW: translatable("Widen before multiplying: index.to(tl.int64) * stride."),
    Rule.ASCEND_BLOCK_SIZE: translatable(
        "Use a smaller block, and loop over the blocks in the kernel."
    ),
    Rule.ASCEND_UNIFIED_BUFFER: translatable(
        "Use smaller tiles, or split the work into more passes."
    ),
    Rule.ASCEND_LOAD_OTHER: translatable("Load with the mask alone, then fill with tl.where."),
    Rule.ASCEND_SCATTERED_ACCESS: translatable(
        "Move a contiguous block, and select from it on chip with tl.gather, tl.split or tl.trans."
    ),
}


@dataclass(frozen=True)
class Violation:
    """One place where a rule is broken, before comments have silenced any."""

    rule: Rule
    line: int
    message: str


@dataclass(frozen=True)
class LintReport:
    """What the lint found in one file."""

    functions: int
    """How many Triton functions the file has."""
    findings: tuple[LintFinding, ...]
    silenced: int
