"""The command that lists the cards and chooses one."""

import click

from ktui.api.devices import choose_gpu, usable_gpus
from ktui.cli.context import json_option
from ktui.cli.output import report
from ktui.display import gpus as display
from ktui.display import words
from ktui.language import tr


@click.command()
@click.option("--use", type=int, metavar="INDEX", help="Run on this card from now on.")
@click.option("--forget", is_flag=True, help="Leave the choice to CUDA again.")
@json_option
def gpus(use: int | None, forget: bool, as_json: bool) -> None:
    """List the cards that you may use, with their loads."""
    if forget or use is not None:
        choose_gpu(use)
    cards = usable_gpus()
    table = words.table(*display.headings(), numeric=range(2, 6))
    for card in cards:
        table.add_row(*display.cells(card))
    report(as_json, {"gpus": cards}, table if cards else tr("No GPU is visible to you."))
