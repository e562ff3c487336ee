"""The form that starts a scan over one size."""

from textual.app import ComposeResult

from ktui import api
from ktui.api import Kernel
from ktui.api.tuning import parse_assignment
from ktui.language import tr

from .form import Form, Operation, field, line_input


class ScanForm(Form):
    """Starts a scan, and is dismissed with the run's id."""

    def __init__(self, kernel: Kernel) -> None:
        super().__init__(tr("Scan one size"), tr("Start the scan"))
        self._kernel = kernel

    def compose_fields(self) -> ComposeResult:
        yield field(
            tr("Sizes"), line_input("sizes", "", tr("a case's parameter, as in n=256..8192x2"))
        )
        yield field(tr("From the case"), line_input("case", "", tr("the representative one")))

    def operation(self) -> Operation:
        (parameter, sizes), case = parse_assignment(self.text("sizes")), self.text("case").strip()
        return lambda: api.scan(self._kernel, parameter, sizes, cases=[case] if case else []).id
