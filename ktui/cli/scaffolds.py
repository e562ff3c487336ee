"""The `new` command."""

import os
from pathlib import Path

import click
from rich.console import Group

from ktui.api import projects
from ktui.api.setup import commit_if_new
from ktui.cli.context import current_project, json_option
from ktui.cli.output import report
from ktui.display import words
from ktui.display.words import plain
from ktui.language import Language, tr
from ktui.scaffolds.catalogue import SCAFFOLDS
from ktui.scaffolds.creating import new_kernel
from ktui.source.lint.violations import Target


@click.command()
@click.argument("kind", metavar="[KIND]", required=False, type=click.Choice(SCAFFOLDS, False))
@click.argument("name", required=False)
@click.option("--dir", "into", metavar="DIR", help="Where the files go. By default, NAME.")
@click.option(
    "--target",
    type=click.Choice(Target, False),
    help="The hardware. By default the `target` in ktui.toml, or else cuda.",
)
@click.option("--lang", type=click.Choice(Language, False), help="The memory file's language.")
@click.option("--commit", is_flag=True, help="Commit it, so that there is a baseline.")
@json_option
def new(
    kind: str | None,
    name: str | None,
    into: str | None,
    target: Target | None,
    lang: Language | None,
    commit: bool,
    as_json: bool,
) -> None:
    """Write a working kernel, its spec and a memory file.

    Without a KIND, list the kinds. No file is ever overwritten.
    """
    projects.find_project(Path.cwd())  # For its language.
    if kind is None:
        _list(as_json)
        return
    kernel = new_kernel(Path.cwd(), SCAFFOLDS[kind], name, into=into, target=target, language=lang)
    current_project()
    source, spec, memory = kernel.root / kernel.file, kernel.root / kernel.spec, kernel.memory_path
    if commit and commit_if_new(kernel):
        advice = tr("They are committed. Next, run: ktui bench {kernel}", kernel=kernel.name)
    else:
        advice = tr("Commit them with ktui.toml, then run: ktui bench {kernel}", kernel=kernel.name)
    places = [(tr("Kernel"), source), (tr("Spec"), spec), (tr("Memory file"), memory)]
    fields = {
        "name": kernel.name,
        "entry": kernel.entry,
        "target": kernel.settings.target,
        "memory": memory,
        "files": [path for _, path in places],
    }
    listed = words.facts([(label, os.path.relpath(path)) for label, path in places])
    report(as_json, fields, Group(listed, "", plain(advice)))


def _list(as_json: bool) -> None:
    rows = [
        {"kind": each.kind, "toolkit": each.toolkit, "summary": tr(each.summary)}
        for each in SCAFFOLDS.values()
    ]
    table = words.table("", "", "")
    table.show_header = False
    for row in rows:
        table.add_row(*map(plain, row.values(), (words.ACCENT, words.QUIET, "")))
    advice = plain(tr("Write one with: ktui new KIND [NAME]"))
    report(as_json, {"scaffolds": rows}, Group(table, "", advice))
