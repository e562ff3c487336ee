"""What every command is given: `--json`, and the project and kernel around the current folder."""

from contextlib import suppress
from pathlib import Path

import click

from ktui.api import Kernel, Project, projects
from ktui.cli.output import warn
from ktui.errors import InputError

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
owner_option = click.option(
    "--kernel", "owner", metavar="KERNEL", help="Take ids, and dead ends, from this kernel."
)


def current_project() -> Project:
    """Open the project, which the command needs."""
    project = projects.require_project(Path.cwd())
    projects.settle(project, warn)
    return project


def enter_project_if_any() -> None:
    """Open the project for a command that runs without one, but takes its language if it can."""
    if project := projects.find_project(Path.cwd()):
        projects.settle(project, warn)


def named_kernel(name: str | None) -> Kernel | None:
    """Find the kernel of an optional `--kernel`. Without one, a broken project is no obstacle."""
    if name:
        return current_project().kernel(name)
    with suppress(InputError):
        projects.find_project(Path.cwd())
    return None


def complete_kernel(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Offer the shell the kernels whose names start with what is typed."""
    return [name for name in projects.kernel_names(Path.cwd()) if name.startswith(typed)]


def _find_kernel(context: click.Context, parameter: click.Parameter, name: str) -> Kernel | None:
    # Completion parses a line that is not whole yet.
    return None if context.resilient_parsing else current_project().kernel(name)


kernel_argument = click.argument("kernel", callback=_find_kernel, shell_complete=complete_kernel)
