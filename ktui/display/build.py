"""What the compiler gave each CUDA kernel."""

from rich.text import Text

from ktui.display import words
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.model.build import Resources, kernels_of
from ktui.model.gate import Side
from ktui.model.run import Run

_KERNELS_SHOWN = 3
_NAME_CELLS = 28


def resources(run: Run) -> list[Text]:
    """A line for each of the candidate's kernels, with the baseline's figure where it differs."""
    new, old = kernels_of(run.builds, Side.CANDIDATE), kernels_of(run.builds, Side.BASELINE)
    before = {kernel.name: kernel for kernel in old}
    if len(new) == len(old) == 1:
        # A lone kernel is the same one under any name.
        before = {new[0].name: old[0]}
    lines = [_line(kernel, before.get(kernel.name, kernel)) for kernel in new[:_KERNELS_SHOWN]]
    if hidden := len(new) - len(lines):
        more = tr("More kernels in the run's report: {count}.", count=hidden)
        lines.append(plain(f"· {more}", words.QUIET))
    return lines


def _change(old: int, new: int) -> str:
    return str(new) if old == new else f"{old} → {new}"


def _line(new: Resources, old: Resources) -> Text:
    name = plain(new.name, "bold")
    name.truncate(_NAME_CELLS, overflow="ellipsis")
    spilled = _change(old.spill_store_bytes, new.spill_store_bytes)
    figures = [
        plain(tr("{count} registers", count=_change(old.registers, new.registers))),
        plain(tr("{size} B shared", size=_change(old.shared_bytes, new.shared_bytes))),
        plain(tr("{size} B spilled", size=spilled), words.UNSURE if new.spills else ""),
    ]
    if new.stack_bytes or old.stack_bytes:
        figures.append(plain(tr("{size} B stack", size=_change(old.stack_bytes, new.stack_bytes))))
    return joined(plain("·", words.QUIET), name, joined(*figures, between=", "))
