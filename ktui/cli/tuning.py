"""Commands that vary a kernel or its size: tune and scan."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.live import Live

from ktui import api
from ktui.api import Kernel, Race, RaceHandle, tuning
from ktui.cli.context import kernel_argument
from ktui.cli.following import finish
from ktui.cli.output import console, report
from ktui.cli.run_options import gate_options, method_options
from ktui.display import race as display
from ktui.display import words
from ktui.errors import Refusal
from ktui.language import tr
from ktui.model.race import RaceStage
from ktui.model.run import Status
from ktui.model.text import printable

_LATEST = "latest"
_A_RACE: dict[str, Any] = {"is_flag": False, "flag_value": _LATEST, "metavar": "[RACE]"}


@click.command()
@kernel_argument
@click.option(
    "--param",
    "params",
    multiple=True,
    metavar="NAME=VALUES",
    help="A knob's values: 4,8 or 2..5 or 32..128+32 or 16..256x2. May repeat.",
)
@click.option(
    "--variant",
    "variants",
    multiple=True,
    metavar="FILE",
    help="A file to try in place of the kernel's. May repeat.",
)
@click.option("--where", multiple=True, metavar="CONDITION", help='Such as "BM*BN <= 32768".')
@click.option("--most", type=int, metavar="N", help="Search a larger space with so many variants.")
@click.option("--apply", is_flag=True, help="Write a faster winner into the source, and keep it.")
@click.option("--knobs", "lists_knobs", is_flag=True, help="List what can vary, and race nothing.")
@click.option("--detach", is_flag=True, help="Print the race's id, and do not wait.")
@click.option("--show", **_A_RACE, help="Follow or print a race, by default the latest.")
@click.option("--resume", **_A_RACE, help="Go on with a race that was cancelled or killed.")
@method_options
@gate_options
def tune(
    kernel: Kernel,
    params: tuple[str, ...],
    variants: tuple[str, ...],
    where: tuple[str, ...],
    most: int | None,
    apply: bool,
    lists_knobs: bool,
    detach: bool,
    show: str | None,
    resume: str | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Race variants of a kernel, and confirm the winner against today's version.

    With no --param and no --variant, it races the kernel's autotune list, or else the knobs that
    ktui proposes. --timeout limits each step of one variant.
    """
    is_new = bool(params or variants or where or most is not None)
    if sum(map(bool, (is_new, lists_knobs, show, resume))) > 1:
        message = tr("--knobs, --show and --resume each stand alone, and take nothing to vary.")
        raise click.UsageError(message)
    if apply and detach:
        raise click.UsageError(tr("--apply has to wait for the race. Later: --show --apply"))
    if lists_knobs:
        found = tuning.knobs(kernel)
        report(as_json, {"knobs": found}, display.knob_list(found))
        return 0
    if show:
        handle = api.find_race(kernel, None if show == _LATEST else show)
    elif resume:
        handle = api.resume_race(kernel, None if resume == _LATEST else resume)
    else:
        values = _by_name(params)
        paths = list(map(Path, variants))
        handle = api.tune(kernel, values, variants=paths, where=where, most=most, **options)
    if detach:
        message = tr(
            "{id} has started. Follow it: ktui tune {kernel} --show",
            id=handle.id,
            kernel=kernel.name,
        )
        report(as_json, {"id": handle.id, "folder": handle.folder}, message)
        return 0
    race = follow_race(handle, cancels=not show)
    return conclude_race(handle, race, as_json, apply_to=kernel if apply else None)


def _by_name(assignments: Sequence[str]) -> dict[str, Any]:
    """A knob that is named twice gets the values of both."""
    values: dict[str, list[object]] = {}
    for name, more in map(tuning.parse_assignment, assignments):
        values.setdefault(name, []).extend(more)
    return values


def follow_race(handle: RaceHandle, cancels: bool) -> Race:
    """Wait for a race, with its leaderboard on a terminal. Ctrl+C `cancels` it, or leaves it."""
    screen = console(stderr=True)
    try:
        if screen.is_terminal:
            _show_live(handle, screen)
        else:
            _say_what_is_awaited(handle)
    except KeyboardInterrupt:
        if not cancels:
            raise
        handle.cancel()
    return handle.wait()


def _show_live(handle: RaceHandle, screen: Console) -> None:
    with Live(console=screen, transient=True, refresh_per_second=4) as live:
        for race in handle.updates():
            live.update(display.so_far(race))


def _say_what_is_awaited(handle: RaceHandle) -> None:
    said = None
    for race in handle.updates():
        if race.stage in (RaceStage.QUEUED, RaceStage.WAITING) and race.stage is not said:
            said = race.stage
            click.echo(printable(race.activity), err=True)


def conclude_race(
    handle: RaceHandle, race: Race, as_json: bool, apply_to: Kernel | None = None
) -> int:
    """Print a race that has ended, perhaps apply its winner, and return the exit status."""
    applied, trouble = None, race.problem.summary if race.problem and as_json else None
    if apply_to and not race.problem:
        try:
            applied = api.apply_winner(apply_to, race)
        except Refusal as refusal:
            trouble = str(refusal)
    next_step = display.applied(applied) if applied else None
    if not apply_to or race.problem:
        next_step = display.next_step(race, handle.can_resume)
    fields = {**asdict(race), "applied": applied, "folder": handle.folder}
    report(as_json, fields, words.spaced(display.summary(race), next_step))
    if trouble:
        click.echo(printable(trouble), err=True)
    return 0 if race.status is Status.PASS and not trouble else 1


@click.command()
@kernel_argument
@click.argument("sizes", metavar="NAME=SIZES")
@method_options
@gate_options
def scan(kernel: Kernel, sizes: str, as_json: bool, **options: Any) -> int:
    """Time the kernel, its reference and its rivals over one size, such as n=256..8192x2.

    The other parameters are those of the representative case, or of the one that --case names.
    """
    parameter, values = tuning.parse_assignment(sizes)
    return finish(api.scan(kernel, parameter, values, **options), as_json)
