"""Commands that read what is known: recall, brief and techniques."""

from pathlib import Path

import click
from rich.console import Group, RenderableType

from ktui.cli.output import json_option, kernel_argument, print_json, report
from ktui.dead_ends.matching.index import Match
from ktui.dead_ends.recall import TEAM_TECHNIQUES, DeadEnds, RecallResult
from ktui.display import words
from ktui.display.recall import dead_end
from ktui.display.words import joined, plain
from ktui.language import tr
from ktui.loop import brief as briefing
from ktui.loop.measure.devices import device_for_conditions
from ktui.loop.overview import overview
from ktui.loop.state import KernelState
from ktui.project.config import Kernel, adopt_language, find_project
from ktui.techniques.catalogue import load_catalogue

_NEAREST_SHOWN = 3


@click.command()
@kernel_argument
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True)
@json_option
def recall(kernel: Kernel, texts: tuple[str, ...], as_json: bool) -> None:
    """Look ideas up among the abandoned directions."""
    dead_ends = DeadEnds(kernel, KernelState.of(kernel).memory)
    found = [(text, dead_ends.look_up(text)) for text in texts]
    results = [
        {
            "text": text,
            "warn": bool(each.repeats),
            "techniques": each.techniques,
            "matches": [_fields(match) for match in each.matches],
            "hints": [{"kernel": hint.kernel, **_fields(hint.match)} for hint in each.hints],
        }
        for text, each in found
    ]
    readable = [part for text, each in found for part in ("", _readable(text, each))][1:]
    report(as_json, {"results": results}, Group(*readable))


def _fields(match: Match) -> dict[str, object]:
    direction = match.direction
    return {
        "id": direction.id,
        "repeat": match.is_repeat,
        "why": match.why,
        "direction": direction.title,
        "reason": direction.reason,
        "figures": direction.figures,
        "reconsider_if": direction.reconsider_if,
    }


def _readable(text: str, found: RecallResult) -> RenderableType:
    word, style = (tr("REPEAT"), words.BAD) if found.repeats else (tr("NEW"), words.GOOD)
    techniques = plain(", ".join(found.techniques), words.QUIET)
    nearest = found.repeats or found.matches[:_NEAREST_SHOWN]
    return Group(
        joined(plain(f" {word} ", f"bold reverse {style}"), plain(text), techniques, between="  "),
        *(dead_end(match.direction, match.why) for match in nearest),
        *(dead_end(hint.match.direction, hint.match.why, hint.kernel) for hint in found.hints),
    )


@click.command()
@kernel_argument
@json_option
def brief(kernel: Kernel, as_json: bool) -> None:
    """Print what a colleague or a coding agent needs to carry on."""
    state = KernelState.of(kernel)
    text = briefing.brief(state, overview(state, device_for_conditions(state)))
    if as_json:
        print_json({"kernel": kernel.name, "brief": text})
    else:
        click.echo(text, nl=False)


@click.command()
@json_option
def techniques(as_json: bool) -> None:
    """List the catalogue of techniques, the team's own included."""
    if project := find_project(Path.cwd()):
        adopt_language(project)
    known = load_catalogue(project.root / TEAM_TECHNIQUES if project else None).techniques.values()
    rows = [{"id": each.id, "category": each.category, "name": each.name} for each in known]
    table = words.table("id", tr("category"), tr("Name"))
    for row in rows:
        table.add_row(*map(plain, row.values()))
    report(as_json, {"techniques": rows}, table)
