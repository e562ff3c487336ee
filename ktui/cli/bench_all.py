"""`bench --all`: here one kernel after another, and on Slurm all at once."""

from collections.abc import Callable, Sequence

import click

from ktui.api import Kernel, RunHandle
from ktui.api.runs import is_on_slurm
from ktui.cli.following import follow, run_fields, show_lint
from ktui.cli.output import report
from ktui.display import run as display
from ktui.display import words
from ktui.display.words import plain
from ktui.errors import KtuiError
from ktui.language import tr
from ktui.model.run import Status
from ktui.model.text import printable


def bench_all(
    kernels: Sequence[Kernel], start: Callable[[Kernel], RunHandle], detach: bool, as_json: bool
) -> int:
    """Start each kernel's run, print a row for each, and return the worst exit status."""
    handles, errors = _start_each(kernels, start, detach)
    runs = (
        {} if detach else {name: follow(each, handles.values()) for name, each in handles.items()}
    )
    table = words.table(tr("kernel"), tr("run"), tr("state"))
    listed = []
    for name, handle in handles.items():
        run = runs.get(name)
        table.add_row(plain(name), plain(handle.id), display.brief(run) if run else tr("running"))
        started = {"id": handle.id, "kernel": name, "folder": handle.folder}
        listed.append(run_fields(handle, run) if run else started)
    failures = [{"kernel": name, "error": str(error)} for name, error in errors.items()]
    report(as_json, {"runs": listed, "errors": failures}, table)
    statuses = [int(run.status is not Status.PASS) for run in runs.values()]
    return max([0, *statuses, *(error.exit_status for error in errors.values())])


def _start_each(
    kernels: Sequence[Kernel], start: Callable[[Kernel], RunHandle], detach: bool
) -> tuple[dict[str, RunHandle], dict[str, KtuiError]]:
    """Start the runs. A kernel that cannot start does not hold up the others."""
    handles, errors = {}, {}
    for kernel in kernels:
        try:
            handle = handles[kernel.name] = start(kernel)
        except KtuiError as error:
            errors[kernel.name] = error
            click.echo(printable(f"{kernel.name}: {error}"), err=True)
            continue
        show_lint(handle)
        is_here = not is_on_slurm(handle)
        if is_here and not detach and follow(handle, handles.values()).cancelled:
            break
    return handles, errors
