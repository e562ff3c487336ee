"""The roofline as a chart. Both axes hold powers of ten."""

from collections.abc import Sequence
from math import ceil, floor, inf, log10

from ktui.display import words
from ktui.display.profile import BASIS_STYLES
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.model.evidence import ProfileRecord, Roofs
from ktui.profiles.finding import Basis
from ktui.profiles.intensity import RooflinePoint, points, roofs_of

from ..widgets.plot import Chart, Plot, Series

_MARKERS = {Basis.MEASURED: ("●", "green"), Basis.ESTIMATED: ("○", "orange")}
_SELECTED = "◆"


class RooflinePlot(Plot):
    """A profile's kernels under the card's roofs."""

    def show_profile(self, record: ProfileRecord | None, kernel: str | None) -> None:
        found = points(record.profile, record.call) if record else []
        roofs = roofs_of(record.profile, record.call) if record and found else None
        why_empty = tr("This profile counts no FLOPs against bytes.") if record else ""
        self.show(_chart(found, roofs, kernel), why_empty)
        bases = {point.basis for point in found}
        labels = {Basis.MEASURED: tr("measured"), Basis.ESTIMATED: tr("estimate from the spec")}
        legend = [
            plain(f"{_MARKERS[each][0]} {labels[each]}", BASIS_STYLES[each])
            for each in Basis
            if each in bases
        ]
        if found:
            peaks = tr("peaks: {source}", source=tr(roofs.source) if roofs else tr("none"))
            legend.append(plain(peaks, words.ACCENT))
        self.border_subtitle = joined(*legend, between="  ")


def _chart(
    points: Sequence[RooflinePoint], roofs: Roofs | None, selected: str | None
) -> Chart | None:
    if not points:
        return None
    xs, ys = [log10(p.flops_per_byte) for p in points], [log10(p.tflops) for p in points]
    slope = log10(roofs.bandwidth_gb_s / 1000) if roofs and roofs.bandwidth_gb_s else None
    ceiling = log10(roofs.tflops) if roofs and roofs.tflops else None
    ridge = [] if slope is None or ceiling is None else [ceiling - slope]
    left, right = floor(min(xs + ridge) - 0.3), ceil(max(xs + ridge) + 0.3)

    def roof(x: float) -> float:
        by_memory = inf if slope is None else x + slope
        by_compute = inf if ceiling is None else ceiling
        return min(by_memory, by_compute)

    corners = [] if slope is None and ceiling is None else [left, *ridge, right]
    heights = [roof(x) for x in corners]
    series = [Series(corners, heights, "cyan")] if corners else []
    # The selected one last, so that no other hides it.
    for x, y, point in sorted(
        zip(xs, ys, points, strict=True), key=lambda p: p[2].kernel == selected
    ):
        marker, colour = _MARKERS[point.basis]
        is_selected = selected is not None and point.kernel == selected
        series.append(Series([x], [y], colour, _SELECTED if is_selected else marker, joined=False))
    y_range = floor(min(ys + heights) - 0.1), ceil(max(ys + heights) + 0.05)
    return Chart(series, (left, right), y_range, "{:g}", logarithmic=True)
