"""Printing: for people, or as one JSON object."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
import msgspec
from rich.console import Console, RenderableType

from ktui.display.words import UNSURE, plain
from ktui.language import tr


def console(*, stderr: bool = False) -> Console:
    """Make a console on which users' text stays text."""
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


def warn(text: str) -> None:
    """Print a warning on stderr."""
    console(stderr=True).print(plain(text, UNSURE), soft_wrap=True)


def print_json(result: object) -> None:
    """Print dataclasses, enums and paths as one line of JSON."""
    click.echo(json.dumps(msgspec.to_builtins(result, enc_hook=str)))


def report(as_json: bool, result: object, readable: RenderableType) -> None:
    """Print a command's outcome: `result` for `--json`, and otherwise `readable`."""
    if as_json:
        print_json(result)
    elif isinstance(readable, str):
        console().print(plain(readable), soft_wrap=True)
    else:
        console().print(readable)
