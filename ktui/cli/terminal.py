"""Whether there is a terminal, and opening the app on it."""

import gc
import os
import sys
from importlib import import_module
from pathlib import Path

import click

_OBJECTS_PER_COLLECTION = 10_000


def has_terminal() -> bool:
    """Whether somebody is there to see a screen and to answer a question."""
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def open_app(folder: Path, kernel: str | None = None) -> None:
    """Run the app on the project around `folder`, and exit when it does."""
    run_app("ktui.screens.app", "KtuiApp", folder, kernel)


def run_app(module: str, name: str, *arguments: object) -> None:
    """Run the Textual app of this name, and exit with its status."""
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
