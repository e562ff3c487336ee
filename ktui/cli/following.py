"""Waiting for a run at the command line, and printing how it ended."""

from collections.abc import Iterable
from dataclasses import asdict

import click
from rich.console import Console, Group

from ktui.api import RunHandle
from ktui.api.runs import explained, opening_lint
from ktui.cli.output import console, report
from ktui.display import run as display
from ktui.display import words
from ktui.display.lint import in_brief
from ktui.display.ran import code_change
from ktui.language import tr
from ktui.model.gate import Fault
from ktui.model.progress import Stage
from ktui.model.run import Mode, Run, Status
from ktui.model.scan import crossovers
from ktui.model.text import printable

_LINT_LINES = 10
_OUTPUT_BYTES = 1200


def follow(handle: RunHandle, others: Iterable[RunHandle] = ()) -> Run:
    """Wait for a run, with a progress bar on a terminal. Ctrl+C cancels it, and `others`."""
    screen = console(stderr=True)
    try:
        if screen.is_terminal:
            _show_progress(handle, screen)
        else:
            _say_what_is_awaited(handle)
        return handle.wait()
    except KeyboardInterrupt:
        for each in (handle, *others):
            each.cancel()
        return handle.wait()


def _show_progress(handle: RunHandle, screen: Console) -> None:
    # Imported here, so that the run has started by then.
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[estimate]}", markup=False),
    )
    with Progress(*columns, console=screen, transient=True, refresh_per_second=5) as bar:
        task = bar.add_task("", total=1, estimate="")
        for progress in handle.updates():
            stage = printable(progress.activity)
            estimate = display.estimate(progress.run).plain
            bar.update(task, description=stage, completed=progress.fraction, estimate=estimate)


def show_lint(handle: RunHandle) -> None:
    """Print the lint's findings on stderr, so that they can be read while the run goes on."""
    if findings := opening_lint(handle):
        console(stderr=True).print(in_brief(findings, _LINT_LINES), "", sep="\n", soft_wrap=True)


def _say_what_is_awaited(handle: RunHandle) -> None:
    """In a benchmark only at the start, as following every sample would take CPU time from it."""
    said = None
    for progress in handle.updates():
        has_started = progress.stage not in (Stage.QUEUED, Stage.STARTING, Stage.WAITING)
        if has_started and progress.run.mode is not Mode.PROFILE:
            return
        if progress.awaited and progress.activity != said:
            said = progress.activity
            click.echo(printable(said), err=True)


def finish(handle: RunHandle, as_json: bool) -> int:
    """Follow a run that has just started, print how it ended, and return the exit status."""
    show_lint(handle)
    return conclude(handle, follow(handle), as_json)


def conclude(handle: RunHandle, run: Run, as_json: bool) -> int:
    """Print a finished run, and return the exit status."""
    parts = [display.summary(run)]
    if run.problem and run.problem.fault in (Fault.CRASHED, Fault.TIMED_OUT, Fault.RAISED):
        parts.append(words.facts([(tr("Output"), handle.output(_OUTPUT_BYTES))]))
    if as_json and run.problem:
        click.echo(printable(run.problem.summary), err=True)
    report(as_json, run_fields(handle, run), Group(*parts))
    if run.code_change and not as_json:
        # The verdict is on the screen by now, and has not waited for this.
        console().print(code_change(explained(handle)))
    return 0 if run.status is Status.PASS else 1


def run_fields(handle: RunHandle, run: Run) -> dict[str, object]:
    """Give a run as `--json` prints it."""
    # msgspec would leave out the fields that an older record lacks.
    fields = {**asdict(run), "folder": handle.folder}
    if run.scan:
        fields["crossovers"] = crossovers(run)
    return fields
