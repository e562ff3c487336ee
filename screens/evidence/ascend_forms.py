"""What the Ascend roofline check asks for: a file, the peaks, and where to write its rows."""

from pathlib import Path

from textual.app import ComposeResult
from textual.widgets import Static

from ktui.display import words
from ktui.display.words import plain
from ktui.language import tr
from ktui.profiles.ascend import export
from ktui.profiles.ascend.report import AscendReport
from ktui.profiles.ascend.settings import (
    INT8_SCALE,
    MAC_THRESHOLD,
    AscendSettings,
    BandwidthUnit,
    typed_number,
    typed_path,
)

from ..forms.form import Form, Operation, field, line_input
from ..widgets.choice import Choice


class PeaksForm(Form):
    """Asks for the file and the peaks. Once submitted, `path` and `settings` hold the answers."""

    AUTO_FOCUS = ".first"

    def __init__(self, path: Path | None, settings: AscendSettings | None, problem: str) -> None:
        super().__init__(tr("Ascend roofline check"), tr("Check it"))
        self.path, self.settings = path, settings
        self._problem = problem

    def compose_fields(self) -> ComposeResult:
        known = self.settings
        tflops, bandwidth = (f"{known.tflops:g}", f"{known.bandwidth:g}") if known else ("", "")
        threshold = known.mac_threshold if known else MAC_THRESHOLD
        scale = known.int8_scale if known else INT8_SCALE
        units = {unit: plain(unit) for unit in BandwidthUnit}
        unit = known.bandwidth_unit if known else BandwidthUnit.TB_S
        files = tr("kernel_details.csv, op_summary or their folder")
        if self._problem:
            yield Static(plain(f"{self._problem}\n", words.BAD))
        file = line_input("path", str(self.path or ""), files)
        peak = line_input("tflops", tflops, tr("of one card, at 16 bits"))
        (peak if self.path and not self._problem else file).add_class("first")
        yield field(tr("File"), file)
        yield field(tr("Peak TFLOPS"), peak)
        yield field(tr("Bandwidth"), line_input("bandwidth", bandwidth, tr("of its memory")))
        yield field(tr("Unit"), Choice(units, unit, "unit"))
        yield field(tr("MAC threshold"), line_input("threshold", f"{threshold:g}"))
        yield field(tr("INT8 scale"), line_input("scale", f"{scale:g}"))

    def operation(self) -> Operation:
        typed = {id: self.text(id) for id in ("path", "tflops", "bandwidth", "threshold", "scale")}
        unit = self.query_one(Choice).value

        def answer() -> None:
            self.path = typed_path(typed["path"])
            self.settings = AscendSettings(
                tflops=typed_number(tr("Peak TFLOPS"), typed["tflops"]),
                bandwidth=typed_number(tr("Bandwidth"), typed["bandwidth"]),
                bandwidth_unit=unit,
                mac_threshold=typed_number(tr("MAC threshold"), typed["threshold"]),
                int8_scale=typed_number(tr("INT8 scale"), typed["scale"]),
            )

        return answer


class ExportForm(Form):
    """Asks where to write the report as CSV."""

    def __init__(self, report: AscendReport) -> None:
        super().__init__(tr("Write every row as CSV"))
        self._report = report

    def compose_fields(self) -> ComposeResult:
        yield field(tr("File"), line_input("path", export.DEFAULT_NAME))

    def operation(self) -> Operation:
        target = self.text("path").strip() or export.DEFAULT_NAME
        return lambda: str(export.write_csv(self._report, target).resolve())
