"""Commands that measure: compare, check, bench and baseline."""

import math
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from ktui.cli.bench_all import bench_all
from ktui.cli.following import finish, show_lint
from ktui.cli.main import has_terminal
from ktui.cli.output import (
    complete_kernel,
    current_project,
    json_option,
    kernel_argument,
    report,
    speak_as_project,
)
from ktui.display import words
from ktui.errors import Refusal
from ktui.language import tr
from ktui.loop.edits.patches import repeat_warning, unacknowledged_repeats
from ktui.loop.measure import baselines, starting
from ktui.loop.state import KernelState
from ktui.machine import sudo
from ktui.model import figures
from ktui.model.job import Cache, Profiler, Regime, Timer
from ktui.model.text import printable
from ktui.project.config import Kernel
from ktui.project.overrides import Overrides
from ktui.runs.folder import RunFolder

F = TypeVar("F", bound=Callable[..., Any])


class _Positive(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail("nan is not a number.", param, ctx)
        return number


_POSITIVE = _Positive(0, 10**6, min_open=True)
_TIMERS = click.Choice([Timer.CUPTI, Timer.EVENTS], False)


def gate_options(command: F) -> F:
    for option in (
        json_option,
        click.option("--local", is_flag=True, help="Run here, not through Slurm."),
        click.option("--seed", type=click.IntRange(0, 2**32), help="Repeat a run's inputs."),
        click.option("--timeout", type=_POSITIVE, metavar="SECONDS", help="Limit the whole run."),
    ):
        command = option(command)
    return command


def _timing_options(command: F) -> F:
    for option in (
        click.option("--budget", type=_POSITIVE, metavar="SECONDS", help="Limit the measuring."),
        click.option("--bar", type=_POSITIVE, metavar="PERCENT", help="The gain that counts."),
        click.option("--cache", type=click.Choice(Cache, False), help="Flush L2, or leave it."),
        click.option(
            "--regime",
            type=click.Choice(Regime, False),
            help="By default, sustained for a case that holds the card at its power limit.",
        ),
        click.option("--timer", type=_TIMERS, help="By default, cupti where it works."),
        click.option("--full", is_flag=True, help="Add the spec's tiers of cases."),
    ):
        command = option(command)
    return command


def problem_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """For a KernelBench problem or a GPU MODE task. The command gets them as `overrides`."""

    @click.option("--size", "sizes", multiple=True, metavar="NAME=VALUE", help="Resize a problem.")
    @click.option("--dtype", type=click.Choice(["fp32", "fp16", "bf16"]), help="Cast a problem.")
    @click.option("--tolerance", type=float, help="A problem's rtol and atol.")
    @click.option("--own-inputs", is_flag=True, help="Check a problem on its own inputs only.")
    @wraps(command)
    def with_overrides(**options: Any) -> Any:
        chosen = {name: options.pop(name) for name in Overrides.__struct_fields__}
        return command(overrides=Overrides.typed(**chosen), **options)

    return with_overrides


profiler_option = click.option(
    "--profiler", type=click.Choice(Profiler, False), help="By default, ncu where there is a GPU."
)
sudo_option = click.option("--sudo", "as_root", is_flag=True, help="Run ncu and your code as root.")


def login(as_root: bool) -> AbstractContextManager[None]:
    if not as_root:
        return nullcontext()
    return sudo.login(nullcontext if sys.stdin and sys.stdin.isatty() else None)


@click.command()
@click.argument("baseline")
@click.argument("candidate")
@click.option("--spec", required=True, metavar="FILE", help="The cases and the reference.")
@problem_options
@_timing_options
@gate_options
def compare(
    baseline: str,
    candidate: str,
    spec: str,
    overrides: Overrides,
    full: bool,
    as_json: bool,
    **options: Any,
) -> int:
    """Check and time two kernels, each FILE:FUNCTION[@REV].

    It needs no `ktui init`. The spec may also be a KernelBench problem, a GPU MODE task, or a
    benchmark program's TOML file.
    """
    speak_as_project()
    chosen = starting.Options(**options)
    folder = starting.start_comparison(
        Path.cwd(), baseline, candidate, spec, chosen, full=full, overrides=overrides
    )
    return finish(folder, as_json)


@click.command()
@kernel_argument
@gate_options
def check(kernel: Kernel, as_json: bool, **options: Any) -> int:
    """Run the correctness gate on the working tree."""
    return finish(starting.start_check(kernel, starting.Options(**options)), as_json)


@click.command()
@click.argument("name", metavar="[KERNEL]", required=False, shell_complete=complete_kernel)
@click.option("--all", "every", is_flag=True, help="Every kernel; on Slurm, all at once.")
@click.option("--baseline", "named", metavar="NAME", help="Compare with a named baseline.")
@click.option("--against", metavar="REV", help="Compare with a git revision.")
@click.option("--detach", is_flag=True, help="Print the run's id, and do not wait.")
@profiler_option
@sudo_option
@_timing_options
@gate_options
def bench(
    name: str | None,
    every: bool,
    named: str | None,
    against: str | None,
    detach: bool,
    as_root: bool,
    full: bool,
    as_json: bool,
    **options: Any,
) -> int:
    """Time the working tree against the last kept version.

    The gate runs first. --full also collects a profile.
    """
    if as_root and not full:
        raise click.UsageError(tr("--sudo is for the profile, which only --full collects."))
    if every == bool(name):
        raise click.UsageError(tr("Name one kernel, or give --all."))
    project, chosen = current_project(), starting.Options(**options)

    def start(kernel: Kernel) -> RunFolder:
        if not (named or against):
            _warn_of_repeats(kernel, ask=has_terminal() and not as_json)
        with login(as_root):
            return starting.start_bench(
                kernel, chosen, full=full, named_baseline=named, against=against, sudo=as_root
            )

    if not name:
        return bench_all(project.kernels, start, detach, as_json)
    folder = start(project.kernel(name))
    if not detach:
        return finish(folder, as_json)
    show_lint(folder)
    message = tr("{id} has started. Its record will be {path}.", id=folder.id, path=folder.record)
    report(as_json, {"id": folder.id, "folder": folder.path}, message)
    return 0


def _warn_of_repeats(kernel: Kernel, ask: bool) -> None:
    repeats = unacknowledged_repeats(KernelState.of(kernel))
    for direction in repeats:
        click.echo(printable(repeat_warning(direction)), err=True)
    if repeats and ask and not click.confirm(tr("Measure it anyway?"), err=True):
        raise Refusal(tr("Nothing was measured."))


@click.command()
@click.argument("action", type=click.Choice(["create", "update", "show"]))
@kernel_argument
@click.argument("name")
@click.option("--from", "run_id", metavar="RUN", help="By default, the latest benchmark.")
@json_option
def baseline(action: str, kernel: Kernel, name: str, run_id: str | None, as_json: bool) -> None:
    """Create, update or show a named baseline."""
    if action == "show":
        named = baselines.read_baseline(kernel, name)
    else:
        named = baselines.save_baseline(kernel, name, run_id, update=action == "update")
    path = baselines.baseline_path(kernel, name)
    rows = [
        (tr("Baseline"), named.name),
        (tr("Run"), named.run),
        (tr("Source"), figures.version(named.version)),
        (tr("Environment"), figures.environment(named.environment)),
        *((case, figures.duration(time_us)) for case, time_us in named.median_us.items()),
        (tr("File"), str(path)),
    ]
    result = {key: value for key, value in vars(named).items() if key != "source"}
    report(as_json, {**result, "path": path}, words.facts(rows))
