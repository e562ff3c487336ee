"""Commands that put a memory file right: merge and accept."""

import click

from ktui.api import Kernel, notes
from ktui.cli.context import complete_kernel, current_project, json_option, kernel_argument
from ktui.cli.output import report
from ktui.language import tr


@click.command()
@click.argument("kernel", required=False, shell_complete=complete_kernel)
@json_option
def merge(kernel: str | None, as_json: bool) -> None:
    """Resolve git's conflicts in memory files. Both sides' entries are kept."""
    project = current_project()
    merged = notes.merge([project.kernel(kernel)] if kernel else project.kernels)
    lines = [tr("Merged {path}. Add it with git, and go on.", path=path) for path in merged]
    report(as_json, {"files": merged}, "\n".join(lines) or tr("No memory file has a conflict."))


@click.command()
@kernel_argument
@click.option("--reason", default="", help="Why they were changed.")
@json_option
def accept(kernel: Kernel, reason: str, as_json: bool) -> None:
    """Accept that past decisions were edited or deleted."""
    accepted = notes.accept_alterations(kernel, reason)
    report(
        as_json, {"ids": accepted}, tr("Accepted the changes to {ids}.", ids=", ".join(accepted))
    )
