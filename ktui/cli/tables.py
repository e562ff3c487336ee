"""The `table` commands: history, cases, races and profiles as CSV."""

import csv
import io

import click

from ktui import api
from ktui.api import Kernel, tables
from ktui.cli.context import json_option, kernel_argument, named_kernel, owner_option
from ktui.cli.output import print_json
from ktui.errors import Refusal
from ktui.language import tr
from ktui.model.text import one_line

_FORMULA_STARTS = ("=", "+", "-", "@")


@click.group()
def table() -> None:
    """Print history, cases, a race or a profile as CSV."""


@table.command()
@kernel_argument
@json_option
def history(kernel: Kernel, as_json: bool) -> None:
    """A row for each decision, with its run's figures."""
    _print(tables.history_rows(kernel), as_json)


@table.command()
@kernel_argument
@click.argument("run_id", metavar="[RUN]", required=False)
@json_option
def cases(kernel: Kernel, run_id: str | None, as_json: bool) -> None:
    """A row for each timed case of one run, or of all the kernel's runs."""
    if run_id is None:
        _print(tables.case_rows(kernel), as_json)
        return
    progress = api.find_run(kernel, run_id).poll()
    if not progress.finished:
        raise Refusal(tr("{id} is still running. Wait for it, or cancel it.", id=progress.run.id))
    _print(tables.case_rows(progress.run), as_json)


@table.command()
@kernel_argument
@click.argument("race_id", metavar="[RACE]", required=False)
@json_option
def race(kernel: Kernel, race_id: str | None, as_json: bool) -> None:
    """A row for each variant of a race, by default the latest."""
    _print(tables.race_rows(api.find_race(kernel, race_id).poll()), as_json)


@table.command()
@click.argument("file")
@owner_option
@json_option
def profile(file: str, owner: str | None, as_json: bool) -> None:
    """A row for each launched kernel. With --kernel, FILE may be an id."""
    _print(tables.profile_rows(file, named_kernel(owner)), as_json)


def _print(found: tables.TypedRows, as_json: bool) -> None:
    if as_json:
        print_json({"rows": found.rows})
        return
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_for_a_spreadsheet, found.columns))
    for row in found.rows:
        writer.writerow(_for_a_spreadsheet(row[column]) for column in found.columns)
    # As bytes, so that the file is UTF-8 whatever the terminal's encoding.
    click.echo(text.getvalue().encode(), nl=False)


def _for_a_spreadsheet(value: tables.Datum) -> tables.Datum:
    """Keep users' text from being run as a formula."""
    if not isinstance(value, str):
        return value
    line = one_line(value)
    return f"'{line}" if line.startswith(_FORMULA_STARTS) else line
