"""Commands that put a memory file right: merge and accept."""

import click

from ktui.cli.output import complete_kernel, current_project, json_option, kernel_argument, report
from ktui.errors import KtuiError, Refusal
from ktui.language import tr
from ktui.loop.remember.upkeep import accept_alterations, merge_memory
from ktui.project.config import Kernel


@click.command()
@click.argument("kernel", required=False, shell_complete=complete_kernel)
@json_option
def merge(kernel: str | None, as_json: bool) -> None:
    """Resolve git's conflicts in memory files. Both sides' entries are kept."""
    project = current_project()
    merged: list[str] = []
    errors: list[KtuiError] = []
    for each in [project.kernel(kernel)] if kernel else project.kernels:
        try:
            merged += [str(each.memory_path)] if merge_memory(each) else []
        except KtuiError as error:
            errors.append(error)
    if errors:
        kind = next((type(each) for each in errors if not isinstance(each, Refusal)), Refusal)
        raise kind("\n".join(map(str, errors)))
    lines = [tr("Merged {path}. Add it with git, and go on.", path=path) for path in merged]
    report(as_json, {"files": merged}, "\n".join(lines) or tr("No memory file has a conflict."))


@click.command()
@kernel_argument
@click.option("--reason", default="", help="Why they were changed.")
@json_option
def accept(kernel: Kernel, reason: str, as_json: bool) -> None:
    """Accept that past decisions were edited or deleted."""
    accepted = accept_alterations(kernel, reason)
    report(
        as_json, {"ids": accepted}, tr("Accepted the changes to {ids}.", ids=", ".join(accepted))
    )
