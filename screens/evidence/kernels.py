"""A profile's kernels, in a table that sorts by any column."""

from collections.abc import Iterator

from rich.text import Text

from ktui.display import profile as display
from ktui.display.tables import Column, TableView
from ktui.display.words import plain
from ktui.language import translatable
from ktui.model.evidence import ProfileRecord
from ktui.model.kernel_names import names_in
from ktui.model.profile import ProfiledKernel
from ktui.profiles.metrics import values_of

from ..widgets.table import SortedTable

_METRICS = {
    "sm_throughput": "SM",
    "memory_throughput": translatable("memory"),
    "dram_throughput": "DRAM",
    "occupancy": translatable("occupancy"),
    "registers": translatable("registers"),
    "waves": translatable("waves"),
}
_WIDE_FROM = 120


class KernelTable(SortedTable):
    """A profile's launched kernels. A wide terminal also gets their main metrics."""

    def __init__(self) -> None:
        super().__init__()
        self.id = "kernels"

    def show_profile(self, record: ProfileRecord | None) -> None:
        is_wide = self.app.size.width >= _WIDE_FROM
        columns = list(_columns(record, is_wide)) if record else []
        self.show(TableView("", columns, record.profile.kernels if record else ()))


def _columns(record: ProfileRecord, is_wide: bool) -> Iterator[Column[ProfiledKernel]]:
    profile = record.profile
    names = names_in(profile) if is_wide else names_in(profile, display.NARROW_NAME_WIDTH)

    def name(kernel: ProfiledKernel) -> Text:
        return plain(names[kernel.name])

    def bound(kernel: ProfiledKernel) -> Text:
        return display.bound(kernel, profile, record.call)

    yield Column(translatable("name"), lambda k: names[k.name], name, is_numeric=False)
    yield Column(
        translatable("time"), lambda k: k.total_us or 0, lambda k: display.time(k.total_us)
    )
    yield Column(
        translatable("share"), lambda k: k.total_us or 0, lambda k: display.share(k, profile)
    )
    yield Column(translatable("bound"), lambda k: bound(k).plain, bound, is_numeric=False)
    yield Column("×", lambda k: k.launches, lambda k: plain(f"{k.launches:,}"))
    known = {name for kernel in profile.kernels for name in values_of(kernel)}
    yield from (_metric(name) for name in _METRICS if is_wide and name in known)


def _metric(name: str) -> Column[ProfiledKernel]:
    def number(kernel: ProfiledKernel) -> float:
        value = values_of(kernel).get(name)
        return value.number if value else -1

    def cell(kernel: ProfiledKernel) -> Text:
        value = values_of(kernel).get(name)
        return plain(value) if value else display.NONE.copy()

    return Column(_METRICS[name], number, cell)
