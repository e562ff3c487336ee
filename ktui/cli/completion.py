"""The command that prints a shell's completion script."""

import click
from click.shell_completion import get_completion_class

from ktui.cli.context import json_option
from ktui.cli.output import print_json


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@json_option
def completion(shell: str, as_json: bool) -> None:
    """Print a shell's completion script.

    It completes commands, options and kernels' names. For bash, put this in .bashrc:

    eval "$(ktui completion bash)"
    """
    kind = get_completion_class(shell)
    assert kind
    root = click.get_current_context().find_root().command
    script = kind(root, {}, "ktui", "_KTUI_COMPLETE").source()
    if as_json:
        print_json({"script": script})
    else:
        click.echo(script)
