"""The `profile` commands: read a profiler's file, collect a profile, and act on its findings."""

from pathlib import Path
from typing import Any

import click
import msgspec
from rich.console import Group, RenderableType
from rich.padding import Padding

from ktui import api
from ktui.api import Kernel, profiles
from ktui.cli import following, run_options
from ktui.cli.context import (
    json_option,
    kernel_argument,
    named_kernel,
    owner_option,
)
from ktui.cli.output import console, print_json, reading_bar, report
from ktui.display import profile as display
from ktui.display import words
from ktui.display.run import profile_brief
from ktui.language import tr
from ktui.model.evidence import ProfileRecord
from ktui.model.profile import Profile
from ktui.profiles import comparison
from ktui.profiles.bounds import kernel_bound
from ktui.profiles.diagnosis import diagnose, has_cuda_kernels
from ktui.profiles.finding import Finding
from ktui.profiles.metrics import values_of
from ktui.profiles.suggestions import Adviser

_top_option = click.option(
    "--top", type=click.IntRange(min=0), default=8, help="Kernels and findings shown. JSON has all."
)


@click.group()
def profile() -> None:
    """Read, collect and compare profiles."""


def _open(name: str, kernel: Kernel | None) -> tuple[Profile, ProfileRecord | None]:
    with reading_bar() as progress:
        return profiles.open_profile(name, kernel, progress)


def _report(
    found: Profile,
    record: ProfileRecord | None,
    kernel: Kernel | None,
    top: int,
    as_json: bool,
    **more: object,
) -> None:
    call = record.call if record else None
    findings = profiles.findings_of(record) if record else diagnose(found)
    adviser = profiles.adviser_for(kernel)
    if as_json:
        print_json(_fields(found, record, findings, adviser) | more)
        return
    parts: list[RenderableType] = [
        display.about(found, record),
        display.kernel_table(found, call, top),
    ]
    for rank, finding in enumerate(findings[:top], start=1):
        body = display.finding_body(finding, adviser.suggest(finding), roomy=False)
        parts.append(Group(display.finding_row(rank, finding), Padding.indent(body, 5)))
    parts += display.more(len(findings) - top) if findings else [display.no_findings()]
    console().print(words.spaced(*parts))


def _fields(
    found: Profile, record: ProfileRecord | None, findings: tuple[Finding, ...], adviser: Adviser
) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(found)
    for kernel, entry in zip(found.kernels, fields["kernels"], strict=True):
        values = values_of(kernel)
        bound = has_cuda_kernels(found, record and record.call) and kernel_bound(values)
        entry["metrics"] = {name: value.number for name, value in values.items()}
        entry["bound"] = bound.symptom if bound else None
    fields["findings"] = [
        {
            "rank": rank,
            **vars(finding),
            "lines": [line._asdict() for line in finding.lines],
            "suggestions": [
                {
                    "technique": each.technique.id,
                    "name": each.technique.name,
                    "abandoned": [direction.id for direction in each.abandoned],
                }
                for each in adviser.suggest(finding)
            ],
        }
        for rank, finding in enumerate(findings, start=1)
    ]
    recorded = (
        {k: v for k, v in vars(record).items() if k not in ("profile", "lines")} if record else {}
    )
    return {**recorded, **fields}


@profile.command()
@click.argument("file")
@owner_option
@_top_option
@json_option
def show(file: str, owner: str | None, top: int, as_json: bool) -> None:
    """Show a profile's kernels and findings. With --kernel, FILE may be an id."""
    kernel = named_kernel(owner)
    _report(*_open(file, kernel), kernel, top, as_json)


@profile.command()
@kernel_argument
@click.argument("file", type=click.Path(path_type=Path))
@_top_option
@json_option
def add(kernel: Kernel, file: Path, top: int, as_json: bool) -> None:
    """Record a profiler's file as evidence for today's source."""
    with reading_bar() as progress:
        record = profiles.record_profile(kernel, file, progress)
    _report(record.profile, record, kernel, top, as_json)


@profile.command()
@kernel_argument
@run_options.profiler_option
@run_options.sudo_option
@_top_option
@run_options.gate_options
def collect(kernel: Kernel, as_root: bool, top: int, as_json: bool, **options: Any) -> int:
    """Check the working tree, then profile the case that takes the most time."""
    with run_options.login(as_root):
        started = api.collect_profile(kernel, sudo=as_root, **options)
    run = following.follow(started)
    if run.profile is None:
        return following.finish(started, as_json)
    record = profiles.find_profile(kernel, run.profile)
    _report(record.profile, record, kernel, top, as_json, status=run.status)
    return 0


@profile.command()
@click.argument("before")
@click.argument("after")
@owner_option
@_top_option
@json_option
def compare(before: str, after: str, owner: str | None, top: int, as_json: bool) -> None:
    """Compare two profiles, metric by metric. With --kernel, they may be ids."""
    kernel = named_kernel(owner)
    old, new = (_open(name, kernel)[0] for name in (before, after))
    found = comparison.compare(old, new)

    def fields(changes: tuple[comparison.MetricChange, ...]) -> dict[str, object]:
        return {
            each.metric.name: {
                "before": each.before,
                "after": each.after,
                "movement": each.movement,
            }
            for each in changes
        }

    pairs = [
        {"before": pair.before, "after": pair.after, "metrics": fields(pair.changes)}
        for pair in found.pairs
    ]
    result = {"totals": fields(found.totals), "kernels": pairs, "caveat": found.caveat}
    report(as_json, result, display.comparison(found, (tr("before"), tr("after")), top))


@profile.command("list")
@kernel_argument
@json_option
def list_(kernel: Kernel, as_json: bool) -> None:
    """List a kernel's recorded profiles."""
    records = profiles.list_profiles(kernel)
    rows = [
        {"id": each.id, "started": each.started, "format": each.profile.format, "file": each.file}
        for each in records
    ]
    readable = words.facts((each.id, profile_brief(each)) for each in records)
    report(as_json, {"profiles": rows}, readable if records else tr("There are no profiles yet."))


@profile.command()
@kernel_argument
@click.argument("profile_id", metavar="ID")
@click.argument("rank", type=int, default=1)
@json_option
def bottleneck(kernel: Kernel, profile_id: str, rank: int, as_json: bool) -> None:
    """Make a profile's finding a bottleneck. RANK is 1 by default."""
    record = profiles.find_profile(kernel, profile_id)
    finding = profiles.nth_finding(record, rank)
    made = profiles.make_bottleneck(kernel, record, finding)
    command = (
        f"ktui propose {kernel.name} IDEA --bottleneck {made} --evidence {record.id} --expect N"
    )
    message = f"{made}: {finding.headline}\n{tr('To attack it: {command}', command=command)}"
    report(as_json, {"id": made}, message)
