"""Commands for runs that were started elsewhere: runs, watch and cancel."""

from pathlib import Path

import click
from rich.console import Group, RenderableType
from rich.live import Live

from ktui.cli.following import conclude
from ktui.cli.output import complete_kernel, console, json_option, report, speak_as_project
from ktui.display import run as display
from ktui.display import words
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.loop.measure import watching
from ktui.model import figures
from ktui.model.run import Progress
from ktui.runs.folder import RunFolder
from ktui.runs.following import Follower

_which_run = click.argument(
    "names", nargs=-1, metavar="[KERNEL] [RUN]", shell_complete=complete_kernel
)


def _find(names: tuple[str, ...]) -> RunFolder:
    if len(names) > 2:
        raise click.UsageError(tr("Name at most a kernel and a run."))
    speak_as_project()
    return watching.find_run(Path.cwd(), names)


@click.command()
@click.argument("kernel", required=False, shell_complete=complete_kernel)
@click.option("--last", type=click.IntRange(0), default=20, help="How many finished runs to list.")
@json_option
def runs(kernel: str | None, last: int, as_json: bool) -> None:
    """List the runs that are going, and the latest finished ones."""
    speak_as_project()
    states = watching.states(watching.folders_around(Path.cwd(), kernel))
    finished = [pair for pair in states if pair[1].finished]
    shown = finished[max(0, len(finished) - last) :] + [p for p in states if not p[1].finished]
    table = words.table(tr("run"), tr("kernel"), tr("started"), tr("state"))
    for _, now in shown:
        run = now.run
        state = display.brief(run) if now.finished else plain(now.activity, words.ACCENT)
        started = plain(figures.moment(run.started), words.QUIET)
        table.add_row(
            plain(run.id, "bold"), plain(run.kernel or run.candidate.entry), started, state
        )
    readable = table if shown else tr("There are no runs yet.")
    report(as_json, {"runs": [_fields(*pair) for pair in shown]}, readable)


def _fields(folder: RunFolder, now: Progress) -> dict[str, object]:
    run = now.run
    return {
        "id": run.id,
        "kernel": run.kernel,
        "mode": run.mode,
        "started": run.started,
        "stage": now.stage,
        "awaited": now.awaited,
        "status": run.status if now.finished else None,
        "verdict": run.verdict if now.finished else None,
        "speedup": run.speedup if now.finished else None,
        "folder": folder.path,
    }


@click.command()
@_which_run
@json_option
def watch(names: tuple[str, ...], as_json: bool) -> int:
    """Follow a run, by default the one that is going. Ctrl+C leaves it going."""
    folder, screen = _find(names), console(stderr=True)
    follower = Follower(folder)
    if screen.is_terminal:
        with Live(console=screen, transient=True, refresh_per_second=2) as live:
            for now in follower.updates():
                live.update(_so_far(now))
    return conclude(folder, follower.wait(), as_json)


def _so_far(now: Progress) -> RenderableType:
    name, activity = plain(now.run.id, "bold"), plain(now.activity, words.ACCENT)
    heading = joined(name, activity, display.estimate(now.run), between="  ")
    return Group(heading, *([display.CaseRows(now)] if now.run.cases else []))


@click.command()
@_which_run
@json_option
def cancel(names: tuple[str, ...], as_json: bool) -> None:
    """Stop a run, by default the one that is going."""
    run = watching.stop(_find(names))
    readable = joined(plain(run.id, "bold"), display.brief(run))
    report(as_json, {"id": run.id, "cancelled": run.cancelled, "status": run.status}, readable)
