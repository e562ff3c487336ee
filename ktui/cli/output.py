"""What every command shares: `--json`, finding the kernel, and printing."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click
import msgspec
from rich.console import Console, RenderableType

from ktui.display.words import UNSURE, plain
from ktui.errors import InputError
from ktui.language import tr
from ktui.loop.edits.journal import recover
from ktui.project.config import Kernel, Project, adopt_language, find_project, load_project

_PATIENCE_S = 3

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def current_project() -> Project:
    project = load_project(Path.cwd())
    _enter(project)
    return project


def speak_as_project() -> None:
    """For commands that need no project, but take its language where there is one."""
    if project := find_project(Path.cwd()):
        _enter(project)


def _enter(project: Project) -> None:
    """Take its language, and settle any decision that was interrupted."""
    adopt_language(project)
    for kernel in project.kernels:
        if recovery := recover(kernel, _PATIENCE_S):
            console(stderr=True).print(plain(recovery.text, UNSURE), soft_wrap=True)


def find_kernel(context: click.Context, parameter: click.Parameter, name: str) -> Kernel | None:
    # Completion parses a line that is not whole yet.
    return None if context.resilient_parsing else current_project().kernel(name)


def complete_kernel(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    with suppress(InputError):
        kernels = load_project(Path.cwd()).kernels
        return [each.name for each in kernels if each.name.startswith(typed)]
    return []


kernel_argument = click.argument("kernel", callback=find_kernel, shell_complete=complete_kernel)


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, highlight=False, markup=False, emoji=False)


@contextmanager
def reading_bar() -> Iterator[Callable[[int, int], None]]:
    """A bar for the bytes read of a file, where there is a terminal."""
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

    errors = console(stderr=True)
    columns = TextColumn(tr("Reading")), BarColumn(), DownloadColumn()
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, size: bar.update(task, completed=done, total=size)


def print_json(result: object) -> None:
    click.echo(json.dumps(msgspec.to_builtins(result, enc_hook=str)))


def report(as_json: bool, result: object, readable: RenderableType) -> None:
    if as_json:
        print_json(result)
    elif isinstance(readable, str):
        console().print(plain(readable), soft_wrap=True)
    else:
        console().print(readable)
