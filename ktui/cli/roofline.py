"""The `roofline` command: an Ascend profile against the card's peaks."""

from pathlib import Path

import click

from ktui.cli.context import json_option
from ktui.cli.output import console, reading_bar
from ktui.cli.terminal import has_terminal
from ktui.display.ascend import overview
from ktui.display.words import UNSURE, plain
from ktui.errors import InputError
from ktui.language import tr
from ktui.profiles.ascend import export
from ktui.profiles.ascend.roofline import check
from ktui.profiles.ascend.settings import INT8_SCALE, MAC_THRESHOLD, AscendSettings, BandwidthUnit


@click.command(context_settings={"show_default": True})
@click.option(
    "--csv",
    "--input-path",
    "path",
    required=True,
    type=click.Path(path_type=Path),
    help="kernel_details.csv, an op_summary, or a profiling folder that holds one.",
)
@click.option("--flops", type=float, metavar="TFLOPS", help="The card's 16-bit peak.")
@click.option("--bandwidth", type=float, metavar="N", help="The card's memory bandwidth.")
@click.option(
    "--bw-unit",
    type=click.Choice([unit.value for unit in BandwidthUnit], case_sensitive=False),
    default=BandwidthUnit.TB_S.value,
    metavar="TB/s|GB/s",
    help="The unit of --bandwidth.",
)
@click.option(
    "--mac-threshold",
    default=MAC_THRESHOLD,
    help="Count the launches whose MAC ratio reaches this. 0 counts all that are modelled.",
)
@click.option("--int8-scale", default=INT8_SCALE, help="The INT8 and FP8 peak over the 16-bit one.")
@click.option("--top", type=click.IntRange(min=0), default=20, help="Rows shown in each table.")
@click.option(
    "--out", "--output-path", type=click.Path(), help="Write every row to this CSV file or folder."
)
@json_option
def roofline(
    path: Path,
    flops: float | None,
    bandwidth: float | None,
    bw_unit: str,
    mac_threshold: float,
    int8_scale: float,
    top: int,
    out: str | None,
    as_json: bool,
) -> None:
    """Check an Ascend profile against the card's roofline.

    Launches are ranked by the time that they lose. It needs no project and no NPU.
    """
    if None in (flops, bandwidth) and (as_json or not has_terminal()):
        raise InputError(tr("Give the card's peaks with --flops and --bandwidth. None is guessed."))
    settings = AscendSettings(
        tflops=_stated(flops, tr("Peak TFLOPS")),
        bandwidth=_stated(bandwidth, f"{tr('Bandwidth')} ({bw_unit})"),
        bandwidth_unit=BandwidthUnit(bw_unit),
        mac_threshold=mac_threshold,
        int8_scale=int8_scale,
    )
    with reading_bar() as progress:
        report = check(path, settings, progress)
    written = export.write_csv(report, out) if out else None
    if as_json:
        click.echo(export.as_json(report, written))
    else:
        console().print(overview(report, top))
        if written:
            console().print(plain(tr("Wrote {path}.", path=written)), soft_wrap=True)
    for warning in settings.warnings:
        console(stderr=True).print(plain(warning, UNSURE), soft_wrap=True)


def _stated(value: float | None, question: str) -> float:
    return float(click.prompt(question, type=float)) if value is None else value
