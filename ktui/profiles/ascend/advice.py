"""A report's judgement in words, and the first thing to check."""

from ktui.language import tr, translatable
from ktui.model import figures
from ktui.profiles.ascend.matmuls import weight_of
from ktui.profiles.ascend.report import AscendReport, Judgement, ModelledLaunch
from ktui.profiles.ascend.tensors import Tensor

_LAUNCH_COST_BELOW_US = 10
_CUBE_EDGE = 16
_PEAK_BITS = 16
_BUSY_CUBE = 0.8
_MOSTLY = 0.5
_ALIGNED_BYTES = 512
_IN_ROWS = ("ND", "NCL", "NCHW")

_WORDS = {
    Judgement.NEEDS_WORK: translatable("needs work"),
    Judgement.ADVISED: translatable("tuning advised"),
    Judgement.OPTIONAL: translatable("tuning optional"),
    Judgement.NEAR_ROOFLINE: translatable("fuse or batch"),
    Judgement.OVERESTIMATED: translatable("overestimated"),
}


def judgement_word(efficiency: float) -> str:
    """The judgement of an efficiency, in the user's language."""
    return tr(_WORDS[Judgement.of(efficiency)])


def first_check(row: ModelledLaunch) -> str:
    """The likeliest cause of this launch's distance from the roofline."""
    return tr(_first_check(row))


def _first_check(row: ModelledLaunch) -> str:
    work, judgement = row.estimate.work, Judgement.of(row.efficiency)
    if work.is_ceiling:
        return translatable(
            "Count the rows that the groups really hold. Their sizes are not in the file, "
            "so these FLOPs are a ceiling."
        )
    if judgement is Judgement.OVERESTIMATED:
        return translatable(
            "The model overestimates. Check the peaks, and whether the data was already in L2."
        )
    if row.actual_us < _LAUNCH_COST_BELOW_US and row.is_in_a_graph:
        return translatable(
            "Under 10 us is usually launch cost. A graph launches it already, so fuse it."
        )
    if row.actual_us < _LAUNCH_COST_BELOW_US:
        return translatable(
            "Under 10 us is usually launch cost. Fuse it, or capture it in a graph."
        )
    if judgement is Judgement.NEAR_ROOFLINE:
        return translatable("Tuning has little left to give. Look at fusion or batching instead.")
    if row.overlapped_share >= _MOSTLY:
        return translatable(
            "Other streams' kernels share the card for most of its time, and the roofline is the "
            "whole card's. Time it alone before tuning it."
        )
    if not work.flops:
        return translatable(
            "It only moves data. Try to fold it into the operator before or after it."
        )
    if row.estimate.is_memory_bound:
        return _memory_check(row)
    if (work.operand_bits or 0) > _PEAK_BITS and row.uses_hf32:
        return translatable(
            "It multiplies 32-bit operands, below a 16-bit peak. Try a 16-bit type."
        )
    if (work.operand_bits or 0) > _PEAK_BITS:
        return translatable(
            "It multiplies in FP32, which runs below a 16-bit peak. Try HF32 or a 16-bit type."
        )
    if any(size % _CUBE_EDGE for size in work.mnk or ()):
        return translatable("M, N or K is not a multiple of 16, so the cube multiplies padding.")
    if (row.mac_ratio or 0) >= _BUSY_CUBE:
        return translatable(
            "The cube is busy. Check that Block Dim covers every core, "
            "and that the peak is this card's at this clock."
        )
    return translatable(
        "Check the tiling, and whether the cube waits for loads (a high MTE2 ratio)."
    )


def _memory_check(row: ModelledLaunch) -> str:
    """Only what the operands' layouts leave to be done."""
    operator = row.estimate.operator
    if row.estimate.work.mnk is None and "matmul" not in operator.type.lower():
        return translatable("It is memory-bound. The gain is in moving fewer bytes.")
    weight = weight_of(operator)
    layouts = [each.layout for each in (weight, *operator.inputs[1:])]
    # The operator's name tells of weights that were tiled beforehand, and are listed as ND.
    is_tiled = "weightnz" in row.name.lower() or any("FRACTAL" in each for each in layouts)
    in_rows = [operator.input(0)] if is_tiled else [operator.input(0), weight]
    is_misaligned = any(map(_has_misaligned_rows, in_rows))
    if not is_tiled and is_misaligned:
        return translatable(
            "It is memory-bound. Check the operands' layout (NZ weights), "
            "and that their rows are aligned to 512 bytes."
        )
    if not is_tiled:
        return translatable("It is memory-bound. Check the operands' layout (NZ weights).")
    if is_misaligned:
        return translatable(
            "It is memory-bound, and an operand's rows are not aligned to 512 bytes."
        )
    return translatable(
        "It is memory-bound, and the layouts are in order. Move fewer bytes: "
        "narrower types, or more rows in each launch."
    )


def _has_misaligned_rows(tensor: Tensor) -> bool:
    return tensor.layout in _IN_ROWS and tensor.bytes_of(tensor.shape[-1]) % _ALIGNED_BYTES != 0


def why_no_judgement(report: AscendReport) -> str:
    """Why no launch was counted, and what to do about it."""
    if not report.has_shapes:
        return tr("The file has no shapes. Profile again at Level1, with shapes recorded.")
    if report.overestimated:
        return tr("Every launch that reaches the MAC threshold is over 150%. Check the peaks.")
    if not report.below_threshold:
        return tr("No launch could be modelled.")
    if not report.has_mac_ratios:
        return tr(
            "The file has no MAC ratio. Profile again with the PipeUtilization metrics, "
            "or set the MAC threshold to 0."
        )
    return tr(
        "No modelled launch reaches the MAC threshold of {threshold:g}. Lower it to see them.",
        threshold=report.settings.mac_threshold,
    )


def caveats(report: AscendReport) -> list[str]:
    """What the judgement leaves out, and where its figures are soft."""
    found = []
    worst = report.below_threshold[0] if report.below_threshold else None
    if worst and worst.waste_us > 0:
        found.append(
            tr(
                "Modelled, but not known to reach the MAC threshold: {count}. "
                "Of these, line {line} wastes the most: {waste}.",
                count=len(report.below_threshold),
                line=worst.line,
                waste=figures.duration(worst.waste_us),
            )
        )
    overestimated = len(report.overestimated)
    unmodelled = sum(gap.reaching_threshold for gap in report.gaps)
    short = sum(row.actual_us < _LAUNCH_COST_BELOW_US for row in report.counted)
    overlapped = sum(row.overlapped_share >= _MOSTLY for row in report.counted)
    ceilings = sum(row.estimate.work.is_ceiling for row in report.rows)
    counts = {
        translatable("Over 150%, so left out of the totals: {count}."): overestimated,
        translatable("At the MAC threshold but unmodelled: {count}."): unmodelled,
        translatable("Under 10 us, which is usually launch cost: {count}."): short,
        translatable(
            "Mostly beside other streams' kernels, and so maybe slower than alone: {count}."
        ): overlapped,
        translatable(
            "Grouped matmuls, whose FLOPs are a ceiling as group sizes are not in the file: "
            "{count}."
        ): ceilings,
    }
    found += [tr(text, count=count) for text, count in counts.items() if count]
    return [*found, *report.notes]
