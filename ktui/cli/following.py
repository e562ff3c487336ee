"""Waiting for a run at the command line, and printing how it ended."""

from collections.abc import Iterable

import click
import msgspec
from rich.console import Console, Group

from ktui.cli.output import (
    console,
    report,
)
from ktui.display import run as display
from ktui.display import words
from ktui.display.lint import in_brief
from ktui.language import tr
from ktui.model.gate import Fault
from ktui.model.run import Run, Stage, Status
from ktui.model.text import printable
from ktui.runs.folder import RunFolder
from ktui.runs.following import Follower
from ktui.runs.start.process import cancel

_LINT_LINES = 10


def follow(folder: RunFolder, others: Iterable[RunFolder] = ()) -> Run:
    """Wait for a run, with a progress bar on a terminal. Ctrl+C cancels it, and `others`."""
    follower, screen = Follower(folder), console(stderr=True)
    try:
        if screen.is_terminal:
            _show_progress(follower, screen)
        else:
            _say_what_is_awaited(follower)
        return follower.wait()
    except KeyboardInterrupt:
        for each in (folder, *others):
            cancel(each)
        return follower.wait()


def _show_progress(follower: Follower, screen: Console) -> None:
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
        for now in follower.updates():
            stage = printable(now.activity)
            estimate = display.estimate(now.run).plain
            bar.update(task, description=stage, completed=now.fraction, estimate=estimate)


def show_lint(folder: RunFolder) -> None:
    if findings := folder.read_outline().run.lint:
        console(stderr=True).print(in_brief(findings, _LINT_LINES), "", sep="\n", soft_wrap=True)


def _say_what_is_awaited(follower: Follower) -> None:
    """Only at the start: following every sample would take CPU time from the run."""
    said = None
    for now in follower.updates():
        if now.stage not in (Stage.QUEUED, Stage.STARTING, Stage.WAITING):
            return
        if now.awaited and now.activity != said:
            click.echo(printable(said := now.activity), err=True)


def finish(folder: RunFolder, as_json: bool) -> int:
    show_lint(folder)
    return conclude(folder, follow(folder), as_json)


def conclude(folder: RunFolder, run: Run, as_json: bool) -> int:
    parts = [display.summary(run)]
    if run.problem and run.problem.fault in (Fault.CRASHED, Fault.TIMED_OUT, Fault.RAISED):
        parts.append(words.facts([(tr("Output"), folder.output_tail(1200))]))
    if as_json and run.problem:
        click.echo(printable(run.problem.summary), err=True)
    report(as_json, run_fields(folder, run), Group(*parts))
    return 0 if run.status is Status.PASS else 1


def run_fields(folder: RunFolder, run: Run) -> dict[str, object]:
    return {**msgspec.to_builtins(run), "folder": folder.path}
