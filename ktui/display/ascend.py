"""An Ascend roofline report, the same on the command line and on the screen."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, TypeVar

from rich.console import Group, RenderableType
from rich.text import Text

from ktui.display import words
from ktui.display.tables import Column, TableView
from ktui.display.words import BAD, GOOD, QUIET, UNSURE, facts, joined, plain
from ktui.language import tr, translatable
from ktui.model import figures
from ktui.model.text import one_line
from ktui.profiles.ascend import advice
from ktui.profiles.ascend.report import AscendReport, Gap, Judgement, ModelledLaunch, Sum
from ktui.profiles.ascend.settings import AscendSettings
from ktui.profiles.ascend.tensors import Tensor

T = TypeVar("T")

_STYLES = {
    Judgement.NEEDS_WORK: BAD,
    Judgement.ADVISED: UNSURE,
    Judgement.OPTIONAL: "",
    Judgement.NEAR_ROOFLINE: GOOD,
    Judgement.OVERESTIMATED: QUIET,
}


def _field_column(
    title: str, field: str, show: Callable[[Any], Text] = plain, *, is_numeric: bool = True
) -> Column[Any]:
    value = attrgetter(field)
    return Column(title, lambda item: value(item) or 0, lambda item: show(value(item)), is_numeric)


def _text_column(title: str, text: Callable[[T], str]) -> Column[T]:
    return Column(title, text, lambda item: plain(one_line(text(item))), is_numeric=False)


def _time(microseconds: float | None) -> Text:
    if microseconds is None:
        return plain("n/a", QUIET)
    sign = "-" if microseconds < 0 else ""
    return plain(sign + figures.duration(abs(microseconds)))


def _percent(efficiency: float) -> Text:
    return plain(f"{efficiency:.1%}", _STYLES[Judgement.of(efficiency)])


def _judgement(efficiency: float) -> Text:
    return plain(advice.judgement_word(efficiency), _STYLES[Judgement.of(efficiency)])


def _operator(row: ModelledLaunch) -> str:
    operator, work = row.estimate.operator, row.estimate.work
    sizes = "×".join(map(str, work.mnk)) if work.mnk else str(operator.inputs[0])
    return f"{operator.type} {sizes}"


_LINE = _field_column(translatable("Line"), "line")
_LAUNCHES = _field_column(translatable("Launches"), "launches")
_ACTUAL = _field_column(translatable("Actual"), "actual_us", _time)
WASTE = _field_column(translatable("Waste"), "waste_us", _time)
_FIGURES = (WASTE, _ACTUAL, _field_column(translatable("Eff."), "efficiency", _percent))
_JUDGEMENT = _field_column(translatable("Judgement"), "efficiency", _judgement, is_numeric=False)

_ROW_COLUMNS: Sequence[Column[ModelledLaunch]] = (
    _LINE,
    *_FIGURES,
    _JUDGEMENT,
    _text_column(translatable("Operator (M×N×K)"), _operator),
)
_SHAPE_COLUMNS: Sequence[Column[Sum]] = (
    _LAUNCHES,
    *_FIGURES,
    _text_column(translatable("Operator (M×N×K)"), lambda each: _operator(each.worst)),
)
_TYPE_COLUMNS: Sequence[Column[Sum]] = (
    _LAUNCHES,
    *_FIGURES,
    _JUDGEMENT,
    _text_column(translatable("Type"), attrgetter("worst.estimate.operator.type")),
)
_GAP_COLUMNS: Sequence[Column[Gap]] = (
    _LINE,
    _LAUNCHES,
    _ACTUAL,
    _text_column(translatable("Type"), attrgetter("type")),
    _text_column(translatable("Why"), attrgetter("reason")),
)


def views(report: AscendReport) -> list[TableView[Any]]:
    """The report's tables, of which the screen shows one at a time."""
    left_out = sorted(report.below_threshold + report.overestimated, key=WASTE.value, reverse=True)
    return [
        TableView(tr("By waste"), _ROW_COLUMNS, report.counted),
        TableView(tr("By type"), _TYPE_COLUMNS, report.by_type),
        TableView(tr("By shape"), _SHAPE_COLUMNS, report.by_shape),
        TableView(tr("Not counted"), _ROW_COLUMNS, left_out),
        TableView(tr("Unmodelled"), _GAP_COLUMNS, report.gaps),
    ]


def peaks(settings: AscendSettings) -> Text:
    """The peaks and the threshold that the report was made with."""
    return plain(
        f"{settings.tflops:g} TFLOPS, {settings.bandwidth:g} {settings.bandwidth_unit}, "
        f"MAC ≥ {settings.mac_threshold:g}",
        QUIET,
    )


def conclusion(report: AscendReport) -> Text:
    """The judgement, what it rests on, and where to start."""
    total = report.total
    if total is None:
        return joined(plain(tr("No judgement."), "bold"), plain(advice.why_no_judgement(report)))
    headline = tr(
        "{efficiency:.1%} of the roofline: {judgement}.",
        efficiency=total.efficiency,
        judgement=advice.judgement_word(total.efficiency),
    )
    basis = tr(
        "{counted} of {launches} launches take {actual} ({share:.1%} of the time), "
        "against an estimated {theory}.",
        counted=total.launches,
        launches=report.launches,
        actual=figures.duration(total.actual_us),
        share=total.actual_us / (report.total_us or total.actual_us),
        theory=figures.duration(total.theory_us),
    )
    return joined(
        joined(plain(headline, f"bold {_STYLES[Judgement.of(total.efficiency)]}"), plain(basis)),
        joined(
            plain(tr("Check first, line {line}:", line=total.worst.line), "bold"),
            plain(advice.first_check(total.worst)),
        ),
        between="\n",
    )


def caveats(report: AscendReport) -> Text:
    """What to bear in mind when reading the report."""
    return joined(*(plain(text, QUIET) for text in advice.caveats(report)), between="\n")


def overview(report: AscendReport, top: int) -> RenderableType:
    """The whole report, with at most `top` rows in each table."""
    by_waste, by_type, *_ = views(report)
    shown: list[TableView[Any]] = [
        by_waste,
        by_type,
        TableView(tr("Over 150%, left out"), _ROW_COLUMNS, report.overestimated),
        TableView(tr("Unmodelled"), _GAP_COLUMNS, _worth_listing(report)),
    ]
    return Group(
        plain(report.path, "bold"),
        peaks(report.settings),
        "",
        *(_listing(view, top) for view in shown if view.items and top),
        joined(caveats(report), conclusion(report), between="\n\n"),
    )


def _worth_listing(report: AscendReport) -> Sequence[Gap]:
    """The unmodelled types that matter. Most have no use of the cube, and so seldom do."""
    notable = [gap for gap in report.gaps if gap.has_model or gap.reaching_threshold]
    return notable if notable or report.total else report.gaps


def _listing(view: TableView[T], top: int) -> RenderableType:
    numeric = range(sum(column.is_numeric for column in view.columns))
    table = words.table(*(tr(column.title) for column in view.columns), numeric=numeric)
    for item in view.items[:top]:
        table.add_row(*(column.cell(item) for column in view.columns))
    title = joined(plain(view.title, "bold"), shown_of(top, len(view.items)), between="  ")
    return Group(title, table, "")


def shown_of(shown: int, count: int) -> Text | None:
    """A remark that a table is cut short, if it is."""
    text = tr("the first {shown} of {count}", shown=shown, count=count)
    return plain(text, QUIET) if count > shown else None


def detail(item: ModelledLaunch | Sum | Gap) -> RenderableType:
    """All that is known of a table's row. For a sum, that of its most wasteful launch."""
    if isinstance(item, Gap):
        return facts(
            [
                (tr("Type"), item.type),
                (tr("Why"), item.reason),
                (tr("At the threshold"), f"{item.reaching_threshold} / {item.launches}"),
            ]
        )
    row = item.worst if isinstance(item, Sum) else item
    estimate = row.estimate
    bound = "≤ " if estimate.work.is_ceiling else ""
    floors = tr(
        "compute {compute} for {flops} FLOPs, memory {memory} for {bytes} bytes",
        compute=figures.duration(estimate.compute_us),
        flops=f"{bound}{estimate.work.flops:.3g}",
        memory=figures.duration(estimate.memory_us),
        bytes=f"{bound}{estimate.work.bytes:.3g}",
    )
    ratio = "n/a" if row.mac_ratio is None else f"{row.mac_ratio:g}"
    return facts(
        [
            (tr("Line {line}", line=row.line), one_line(row.name)),
            (tr("Check first"), advice.first_check(row)),
            (tr("Measured"), f"{figures.duration(row.actual_us)}, MAC {ratio}"),
            (tr("Estimated"), floors),
            (tr("Inputs"), _tensors(estimate.operator.inputs)),
            (tr("Outputs"), _tensors(estimate.operator.outputs)),
        ]
    )


def _tensors(tensors: Sequence[Tensor]) -> str:
    return "; ".join(f"{each} {each.dtype} {each.layout}" for each in tensors if each.shape)
