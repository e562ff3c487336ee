"""The `lint` command."""

from pathlib import Path

import click
from rich.text import Text

from ktui.api.measuring import lint_paths
from ktui.cli.context import json_option
from ktui.cli.output import console, print_json
from ktui.display import words
from ktui.display.lint import explained
from ktui.display.words import plain
from ktui.language import tr
from ktui.source.lint.violations import Target


@click.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=click.Path())
@click.option(
    "--target",
    type=click.Choice(Target, False),
    help="The hardware. By default the kernel's `target` in ktui.toml, or else cuda.",
)
@click.option("--large-tensors", is_flag=True, help="Tensors may have over 2**31 elements.")
@json_option
def lint(paths: tuple[str, ...], target: Target | None, large_tensors: bool, as_json: bool) -> None:
    """Find mistakes in Triton source, without running it.

    A FILE may also be a folder, or the name of a kernel in ktui.toml.
    """
    reports = lint_paths(Path.cwd(), paths, target, large_tensors)
    findings = [each for report in reports for each in report.findings]
    functions = sum(report.functions for report in reports)
    silenced = sum(report.silenced for report in reports)
    if as_json:
        print_json({"findings": findings, "functions": functions, "silenced": silenced})
    else:
        for part in (*map(explained, findings), _summary(functions, len(findings), silenced)):
            console().print(part, soft_wrap=True)
    raise click.exceptions.Exit(1 if findings else 0)


def _summary(functions: int, findings: int, silenced: int) -> Text:
    if not functions:
        return plain(tr("Nothing to lint: there is no Triton function."), words.UNSURE)
    summary = tr(
        "Triton functions: {functions}. Findings: {findings}. Silenced: {silenced}.",
        functions=functions,
        findings=findings,
        silenced=silenced,
    )
    return plain(summary, words.UNSURE if findings else words.GOOD)
