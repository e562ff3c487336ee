"""The `import` command: preview an existing log, then record it."""

from pathlib import Path

import click
from rich.console import Group, RenderableType

from ktui.api import Kernel, importing
from ktui.cli.context import json_option, kernel_argument
from ktui.cli.output import console, report
from ktui.cli.terminal import has_terminal
from ktui.display.words import QUIET, joined, outcome_word, plain, table
from ktui.language import tr
from ktui.model.memory import Outcome

_SHOWN_CHARACTERS = 200


@click.command("import")
@kernel_argument
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--yes", "-y", is_flag=True, help="Record without asking.")
@click.option("--reconsider-if", default="", help="For entries whose log gives no condition.")
@json_option
def import_(kernel: Kernel, file: Path, yes: bool, reconsider_if: str, as_json: bool) -> None:
    """Record the dead ends of an existing log: Markdown, TSV or CSV."""
    found = importing.preview(kernel, file, reconsider_if)
    if not as_json:
        console().print(_preview(found))
    asks = bool(found.entries) and not yes and not as_json and has_terminal()
    if asks:
        yes = click.confirm(tr("Record them as unmeasured?"))
    if yes and found.entries:
        found = importing.record(kernel, found)
    recorded = yes and bool(found.entries)
    if recorded:
        message = tr("Recorded as unmeasured. {counts}", counts=_counts(found))
    elif not found.entries:
        message = tr("The log has nothing new. Nothing was recorded.")
    elif asks:
        message = tr("Nothing was recorded.")
    else:
        message = tr("This is a preview: nothing was recorded. Add --yes to record it.")
    result = {
        "recorded": recorded,
        "entries": found.entries,
        "skipped": found.skipped,
        "ids": found.ids,
        "message": message,
    }
    report(as_json, result, message)


def _preview(found: importing.LogImport) -> RenderableType:
    understood = table(tr("Line"), tr("Outcome"), tr("Direction"), numeric=range(1))
    for entry in found.entries:
        condition = tr("Reconsider if: {condition}", condition=entry.reconsider_if)
        said = joined(
            plain(entry.direction),
            plain(_shortened(entry.reason), QUIET),
            plain(condition, QUIET) if entry.reconsider_if else None,
            between="\n",
        )
        understood.add_row(plain(entry.line), outcome_word(entry.outcome), said)
    skipped = table(tr("Line"), tr("Skipped"), tr("Why"), numeric=range(1))
    for each in found.skipped:
        skipped.add_row(plain(each.line), plain(_shortened(each.text)), plain(each.why))
    parts: list[RenderableType] = []
    for part in (understood, skipped):
        if part.row_count:
            parts += [part, ""]
    return Group(*parts, plain(_counts(found)))


def _shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"


def _counts(found: importing.LogImport) -> str:
    kept = sum(each.outcome is Outcome.KEEP for each in found.entries)
    return tr(
        "Abandoned directions: {dropped}. Kept, as a note: {kept}. Skipped: {skipped}.",
        dropped=len(found.entries) - kept,
        kept=kept,
        skipped=len(found.skipped),
    )
