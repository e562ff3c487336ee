"""The table of cards and their loads."""

from rich.text import Text

from ktui.display import words
from ktui.display.words import plain
from ktui.language import tr
from ktui.model.gpu import Gpu

_MB_PER_GB = 1024


def headings() -> tuple[str, ...]:
    """The headings of the columns that `cells` fills."""
    loads = tr("busy"), tr("memory used"), "C", tr("processes")
    return "GPU", tr("name"), *loads, tr("ktui run of")


def cells(gpu: Gpu) -> tuple[Text, ...]:
    """A card's row. A load that would disturb a run stands out."""

    def figure(value: int | None, unit: str = "", warns: bool = True) -> Text:
        if value is None:
            return plain("n/a", words.QUIET)
        return plain(f"{value}{unit}", words.UNSURE if value and warns else "")

    memory = figure(None)
    if gpu.used_mb is not None and gpu.total_mb is not None:
        memory = plain(f"{gpu.used_mb / _MB_PER_GB:.1f}/{gpu.total_mb / _MB_PER_GB:.0f} GB")
    return (
        plain(f"{'●' if gpu.chosen else ' '} {gpu.index}", f"bold {words.ACCENT}"),
        plain(gpu.name.removeprefix("NVIDIA ")),
        figure(gpu.busy_percent, "%"),
        memory,
        figure(gpu.temperature_c, warns=False),
        figure(gpu.processes),
        plain(gpu.held_by or "", words.UNSURE),
    )
