"""The `docgen` command."""

import click
from rich.console import Group, RenderableType

from ktui.api import Kernel
from ktui.cli.context import json_option, kernel_argument
from ktui.cli.output import report
from ktui.display import documents as display
from ktui.display.words import UNSURE, plain
from ktui.documents import publishing
from ktui.language import Language, tr


@click.command()
@kernel_argument
@click.option("--lang", type=click.Choice(Language, False), help="By default, each keeps its own.")
@click.option("--dry-run", is_flag=True, help="Show the pending diff, and write nothing.")
@json_option
def docgen(kernel: Kernel, lang: Language | None, dry_run: bool, as_json: bool) -> None:
    """Write or update a kernel's document and the technique notes."""
    planned = publishing.plan(kernel, lang)
    if not dry_run:
        publishing.write(planned)
    shown: list[RenderableType] = []
    for update in planned.updates:
        shown.append(display.row(update, planned.name(update)))
        if dry_run and update.is_changed and not update.is_plot:
            shown += [display.pending_diff(update), ""]
    shown += [plain(notice, UNSURE) for notice in planned.notices]
    if dry_run:
        shown.append(plain(tr("This is a preview: nothing was written.")))
    result = {
        "files": [update.path for update in planned.updates if update.after is not None],
        "changed": [update.path for update in planned.changed],
        "written": not dry_run,
        "notices": planned.notices,
    }
    report(as_json, result, Group(*shown))
