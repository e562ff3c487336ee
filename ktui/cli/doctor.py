"""The `doctor` command."""

import sys
from pathlib import Path

import click

from ktui.cli.context import json_option
from ktui.cli.output import console, print_json, report
from ktui.cuda.advice import advice_for
from ktui.cuda.includes import decoded
from ktui.display import doctor as display
from ktui.doctor.check import is_healthy
from ktui.doctor.editors import Aid, write_aids
from ktui.doctor.examination import examine
from ktui.doctor.installation import Installation, find_installation
from ktui.language import tr


@click.command()
@click.argument("kernel", required=False)
@click.option(
    "--write",
    "aids",
    type=click.Choice(Aid, False),
    multiple=True,
    help="Write .clangd, VS Code's settings or a compile script, and check nothing. May repeat.",
)
@click.option(
    "--explain",
    "error",
    metavar="TEXT",
    help="Give advice on a compiler's or an editor's error, and check nothing. - reads stdin.",
)
@json_option
def doctor(kernel: str | None, aids: tuple[Aid, ...], error: str | None, as_json: bool) -> None:
    """Check the driver, the card, Python and the CUDA tools.

    With a KERNEL, its own settings in ktui.toml are used.
    """
    if aids and error is not None:
        raise click.UsageError(tr("Give --write or --explain, not both."))
    installation = find_installation(Path.cwd(), kernel)
    if aids:
        paths = write_aids(installation, aids)
        lines = (tr("Wrote {path}", path=path) for path in paths)
        report(as_json, {"files": paths}, "\n".join(lines))
    elif error is None:
        _examine(installation, as_json)
    else:
        advice = advice_for(decoded(sys.stdin.buffer.read()) if error == "-" else error)
        report(as_json, {"advice": advice}, advice or tr("ktui knows no remedy for this error."))
        raise click.exceptions.Exit(int(advice is None))


def _examine(installation: Installation, as_json: bool) -> None:
    checks = []
    for check in examine(installation):
        checks.append(check)
        if not as_json:
            console().print(display.with_remedy(check))
    if as_json:
        print_json({"ok": is_healthy(checks), "checks": checks})
    else:
        console().print()
        console().print(display.summary(checks))
    raise click.exceptions.Exit(int(not is_healthy(checks)))
