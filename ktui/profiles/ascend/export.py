"""A report for other programs: as JSON, and as a CSV file for a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ktui.errors import InputError
from ktui.language import tr
from ktui.model.text import one_line, printable
from ktui.profiles.ascend import advice
from ktui.profiles.ascend.report import AscendReport, Judgement, ModelledLaunch, Sum
from ktui.profiles.ascend.settings import typed_path
from ktui.storage import files

DEFAULT_NAME = "roofline.csv"
# Anything else a spreadsheet may take for a formula, a number, a date or a truth value.
_SURELY_TEXT = re.compile(
    r"(?!(true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/ ]?\d+)$)"
    r"([^\W\d]|\[|$)",
    re.IGNORECASE,
)


class _Record(msgspec.Struct, gc=False):
    line: int
    name: str
    type: str
    flops: int
    bytes: int
    theory_us: float
    actual_us: float
    efficiency: float
    waste_us: float
    mac_ratio: float | None
    bound: str
    judgement: Judgement
    counted: bool
    flops_are_ceiling: bool
    mnk: tuple[int, int, int] | None

    @classmethod
    def of(cls, row: ModelledLaunch) -> "_Record":
        estimate, work = row.estimate, row.estimate.work
        return cls(
            line=row.line,
            name=row.name,
            type=estimate.operator.type,
            flops=work.flops,
            bytes=work.bytes,
            theory_us=row.theory_us,
            actual_us=row.actual_us,
            efficiency=row.efficiency,
            waste_us=row.waste_us,
            mac_ratio=row.mac_ratio,
            bound="memory" if estimate.is_memory_bound else "compute",
            judgement=Judgement.of(row.efficiency),
            counted=row.counted,
            flops_are_ceiling=work.is_ceiling,
            mnk=work.mnk,
        )


def _sum(each: Sum) -> dict[str, float]:
    names = ("launches", "theory_us", "actual_us", "waste_us", "efficiency")
    return {name: getattr(each, name) for name in names}


def as_json(report: AscendReport, written: Path | None = None) -> bytes:
    """The report as `ktui roofline --json` prints it. `written` is its CSV file, if any."""
    total = report.total
    return msgspec.json.encode(
        {
            "file": printable(str(report.path)),
            "launches": report.launches,
            "total_us": report.total_us,
            "efficiency": total.efficiency if total else None,
            "judgement": Judgement.of(total.efficiency) if total else None,
            "first_check": advice.first_check(total.worst) if total else None,
            "no_judgement_because": None if total else advice.why_no_judgement(report),
            "counted": _sum(total) if total else None,
            "warnings": report.settings.warnings,
            "notes": advice.caveats(report),
            "out": printable(str(written)) if written else None,
            "by_type": [
                {"type": each.worst.estimate.operator.type, **_sum(each)} for each in report.by_type
            ],
            "unmodelled": report.gaps,
            "rows": list(map(_Record.of, report.rows)),
        }
    )


def write_csv(report: AscendReport, target: str) -> Path:
    """Write to `target`, or into it if it is a folder or ends in a slash. Returns the file."""
    path = typed_path(target)
    if target.endswith("/") or path.is_dir():
        path /= DEFAULT_NAME
    if path.exists() and path.samefile(report.path):
        raise InputError(tr("{path} is the profile itself. Name another file.", path=path))
    content = io.BytesIO()
    # Without the byte order mark, Excel reads Chinese as another code page.
    text = io.TextIOWrapper(content, encoding="utf-8-sig", newline="")
    fields = [name for name in _Record.__struct_fields__ if name != "mnk"]
    columns = [*fields, "m", "n", "k", "launches", "unmodelled_because"]
    # Quoted, a semicolon in a name starts no new cell in a locale that splits there.
    writer = csv.DictWriter(text, columns, quoting=csv.QUOTE_NONNUMERIC, extrasaction="ignore")
    writer.writeheader()
    writer.writerows(_csv_rows(report))
    text.flush()
    files.write_atomically(path.parent.resolve() / path.name, content.getvalue())
    return path


def _csv_rows(report: AscendReport) -> Iterator[dict[str, object]]:
    for record in map(_Record.of, report.rows):
        record.name, record.type = _as_text(record.name), _as_text(record.type)
        sizes = dict(zip("mnk", record.mnk or (), strict=False))
        yield {**msgspec.structs.asdict(record), **sizes, "launches": 1}
    for gap in report.gaps:
        yield {
            "line": gap.line,
            "type": _as_text(gap.type),
            "actual_us": gap.actual_us,
            "counted": False,
            "launches": gap.launches,
            "unmodelled_because": one_line(gap.reason),
        }


def _as_text(name: str) -> str:
    text = one_line(name)
    return text if _SURELY_TEXT.match(text) else f"'{text}"
