"""The `ktui` command. Each subcommand's module is imported only when it is called."""

import gc
import os
import sys
from importlib import import_module
from keyword import iskeyword
from pathlib import Path

import click

from ktui import __version__
from ktui.display import encodings
from ktui.errors import InputError, KtuiError
from ktui.language import Language, set_language, tr
from ktui.model.text import printable

_OBJECTS_PER_COLLECTION = 10_000
_OBJECTS_PER_COLLECTION_IN_A_COMMAND = 100_000
_COMMANDS = {
    "demo": "project",
    "init": "project",
    "new": "scaffolds",
    "doctor": "doctor",
    "lint": "lint",
    "status": "project",
    "compare": "runs",
    "check": "runs",
    "bench": "runs",
    "baseline": "runs",
    "runs": "watching",
    "watch": "watching",
    "cancel": "watching",
    "gpus": "gpus",
    "propose": "decisions",
    "decide": "decisions",
    "abandon": "decisions",
    "import": "importing",
    "apply": "decisions",
    "void": "decisions",
    "accept": "upkeep",
    "merge": "upkeep",
    "profile": "profiles",
    "roofline": "roofline",
    "recall": "knowledge",
    "brief": "knowledge",
    "techniques": "knowledge",
    "docgen": "documents",
    "study": "study",
    "completion": "completion",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        name = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name
        command: click.Command = getattr(import_module(f"ktui.cli.{_COMMANDS[cmd_name]}"), name)
        return command


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="ktui")
@click.option("--kernel", help="The kernel that the app opens on.")
@click.pass_context
def ktui(context: click.Context, kernel: str | None) -> None:
    """Optimise GPU kernels, from evidence to a recorded decision.

    Without a command, ktui opens the app on the repository around the current folder.
    """
    if context.invoked_subcommand:
        return
    if has_terminal():
        open_app(Path.cwd(), kernel)
    else:
        context.invoke(import_module("ktui.cli.project").status, kernel=kernel, as_json=False)


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def open_app(folder: Path, kernel: str | None = None) -> None:
    run_app("ktui.screens.app", "KtuiApp", folder, kernel)


def run_app(module: str, name: str, *arguments: object) -> None:
    # The kitty key protocol breaks Chinese input of five characters or more.
    os.environ.setdefault("TEXTUAL_DISABLE_KITTY_KEY", "1")
    # Importing makes many objects and no garbage. Collecting meanwhile only delays the first frame.
    gc.disable()
    app = getattr(import_module(module), name)(*arguments)
    gc.freeze()
    # At the usual pace, a full collection would hold up every fourth dialog.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    gc.enable()
    app.run()
    raise click.exceptions.Exit(app.return_code or 0)


def _set_requested_language() -> None:
    try:
        set_language(Language(os.environ.get("KTUI_LANG") or "en"))
    except ValueError:
        raise InputError(tr("KTUI_LANG must be en or zh.")) from None


def _fail(title: str, message: str, status: int) -> int:
    click.echo(printable(f"{title}: {message}"), err=True)
    if "--json" in sys.argv[1:]:
        import_module("ktui.cli.output").print_json({"error": message, "exit_status": status})
    return status


def main() -> None:
    # Imports and syntax trees make many objects, which the usual pace would go over and over.
    gc.set_threshold(_OBJECTS_PER_COLLECTION_IN_A_COMMAND)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors=encodings.ERRORS)  # type: ignore[union-attr]
    try:
        _set_requested_language()
        status = ktui.main(prog_name="ktui", standalone_mode=False)
    except KtuiError as error:
        status = _fail(error.title, str(error), error.exit_status)
    except click.UsageError as error:
        if error.ctx:
            click.echo(error.ctx.get_usage(), err=True)
        status = _fail(tr("Error"), error.format_message(), 2)
    except OSError as error:
        status = _fail(tr("Error"), str(error), 2)
    except click.Abort:
        status = 130
    gc.freeze()  # Python would otherwise collect several times on its way out.
    sys.exit(status or 0)
