"""Commands that measure: compare, check, bench and baseline."""

from typing import Any

import click

from ktui import api
from ktui.api import Kernel, RunHandle, measuring
from ktui.api.runs import record_path
from ktui.cli.bench_all import bench_all
from ktui.cli.context import (
    complete_kernel,
    current_project,
    enter_project_if_any,
    json_option,
    kernel_argument,
)
from ktui.cli.following import finish, show_lint
from ktui.cli.output import report
from ktui.cli.run_options import (
    gate_options,
    login,
    problem_options,
    profiler_option,
    sudo_option,
    timing_options,
)
from ktui.cli.terminal import has_terminal
from ktui.display import words
from ktui.errors import Refusal
from ktui.language import tr
from ktui.model import figures
from ktui.model.text import printable


@click.command()
@click.argument("baseline")
@click.argument("candidate")
@click.option("--spec", required=True, metavar="FILE", help="The cases and the reference.")
@problem_options
@timing_options
@gate_options
def compare(
    baseline: str,
    candidate: str,
    spec: str,
    problem: dict[str, object],
    full: bool,
    as_json: bool,
    **options: Any,
) -> int:
    """Check and time two kernels, each FILE:FUNCTION[@REV].

    It needs no `ktui init`. The spec may also be a KernelBench problem, a GPU MODE task, or a
    benchmark program's TOML file.
    """
    enter_project_if_any()
    started = api.compare(baseline, candidate, spec=spec, full=full, problem=problem, **options)
    return finish(started, as_json)


@click.command()
@kernel_argument
@click.option("--sanitize", is_flag=True, help="Also run compute-sanitizer on the small cases.")
@gate_options
def check(kernel: Kernel, as_json: bool, **options: Any) -> int:
    """Run the correctness gate on the working tree."""
    return finish(api.check(kernel, **options), as_json)


@click.command()
@click.argument("name", metavar="[KERNEL]", required=False, shell_complete=complete_kernel)
@click.option("--all", "every", is_flag=True, help="Every kernel; on Slurm, all at once.")
@click.option("--baseline", "named", metavar="NAME", help="Compare with a named baseline.")
@click.option("--against", metavar="REV", help="Compare with a git revision.")
@click.option("--detach", is_flag=True, help="Print the run's id, and do not wait.")
@profiler_option
@sudo_option
@timing_options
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
    """Time the working tree against itself without the change.

    The gate runs first. --full also collects a profile.
    """
    if as_root and not full:
        raise click.UsageError(tr("--sudo is for the profile, which only --full collects."))
    if every == bool(name):
        raise click.UsageError(tr("Name one kernel, or give --all."))
    project = current_project()

    def start(kernel: Kernel) -> RunHandle:
        if not (named or against):
            _warn_of_repeats(kernel, ask=has_terminal() and not as_json)
        with login(as_root):
            return api.bench(
                kernel, full=full, baseline=named, against=against, sudo=as_root, **options
            )

    if not name:
        return bench_all(project.kernels, start, detach, as_json)
    started = start(project.kernel(name))
    if not detach:
        return finish(started, as_json)
    show_lint(started)
    message = tr(
        "{id} has started. Its record will be {path}.", id=started.id, path=record_path(started)
    )
    report(as_json, {"id": started.id, "folder": started.folder}, message)
    return 0


def _warn_of_repeats(kernel: Kernel, ask: bool) -> None:
    warnings = measuring.repeat_warnings(kernel)
    for warning in warnings:
        click.echo(printable(warning), err=True)
    if warnings and ask and not click.confirm(tr("Measure it anyway?"), err=True):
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
        named = measuring.read_baseline(kernel, name)
    else:
        named = measuring.save_baseline(kernel, name, run_id, update=action == "update")
    path = measuring.baseline_path(kernel, name)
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
