"""Commands about the project as a whole: demo, init and status."""

from pathlib import Path

import click
from rich.console import Group, RenderableType
from rich.text import Text

from ktui.cli.following import follow
from ktui.cli.main import has_terminal, open_app
from ktui.cli.output import complete_kernel, console, current_project, json_option, report
from ktui.cli.runs import problem_options
from ktui.demo.play import play
from ktui.demo.repository import create_demo, unused_folder
from ktui.display import memory as display
from ktui.display import words
from ktui.display.run import summary
from ktui.errors import InputError
from ktui.language import Language, set_language, tr
from ktui.loop.measure.devices import device_for_conditions, find_device
from ktui.loop.overview import Overview, overview
from ktui.loop.remember.upkeep import alteration_warning
from ktui.loop.setup import init_kernel
from ktui.loop.state import KernelState
from ktui.model.run import Run
from ktui.project.config import Kernel, Settings
from ktui.project.overrides import Overrides
from ktui.runs.folder import RunFolder

_RECENT = 10

_language_option = click.option(
    "--lang", type=click.Choice(Language, False), help="The memory file's language."
)


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@click.option("--headless", is_flag=True, help="Play the loop, then print the status.")
@_language_option
@json_option
def demo(folder: Path | None, headless: bool, lang: Language | None, as_json: bool) -> None:
    """Make a demo repository, and open the app on it."""
    if lang:
        set_language(lang)
    folder = (folder or unused_folder(Path.cwd())).absolute()
    story = console(stderr=as_json)
    try:
        with console(stderr=True).status(tr("Looking for torch and a GPU")):
            device = find_device(folder, Settings())
    except InputError:
        if headless:
            raise
        device = None  # The app opens all the same, and says what is missing.
    kernel = create_demo(folder, device)

    def show(run_folder: RunFolder) -> Run:
        run = follow(run_folder)
        story.print(summary(run), "")
        return run

    if headless and device:
        play(kernel, device, lambda text: story.print(words.plain(text, "bold"), ""), show)
    if headless or as_json or not has_terminal():
        _print_status([kernel], as_json)
    else:
        open_app(folder)


@click.command()
@click.argument("name")
@click.option("--entry", required=True, metavar="FILE:FUNCTION", help="The kernel's host function.")
@click.option("--spec", required=True, metavar="FILE", help="The cases and the reference.")
@problem_options
@_language_option
@json_option
def init(
    name: str, entry: str, spec: str, overrides: Overrides, lang: Language | None, as_json: bool
) -> None:
    """Add a kernel to this repository, with a memory file."""
    kernel = init_kernel(Path.cwd(), name, entry, spec, lang, overrides)
    current_project()
    message = tr(
        "The memory file is {path}. Commit it with ktui.toml, then run: ktui bench {kernel}",
        path=kernel.memory_path,
        kernel=name,
    )
    report(as_json, {"name": name, "memory": kernel.memory_path}, message)


@click.command()
@click.argument("kernel", required=False, shell_complete=complete_kernel)
@json_option
def status(kernel: str | None, as_json: bool) -> None:
    """Show each kernel's state, decisions and dead ends."""
    project = current_project()
    _print_status([project.kernel(kernel)] if kernel else list(project.kernels), as_json)


def _print_status(kernels: list[Kernel], as_json: bool) -> None:
    states = [
        (state, overview(state, device_for_conditions(state)))
        for state in map(KernelState.of, kernels)
    ]
    readable = [part for state in states for part in (_readable(*state), "")][:-1]
    report(as_json, {"kernels": [_fields(*state) for state in states]}, Group(*readable))


def _fields(state: KernelState, view: Overview) -> dict[str, object]:
    memory, hypothesis = state.memory, state.memory.hypothesis
    reasons = {key: ripe.because for key, ripe in view.ripe.items() if not ripe.unreadable}
    return {
        "name": state.kernel.name,
        "memory": state.kernel.memory_path,
        "step": view.step,
        "error": view.error,
        "altered": [
            {"id": each.id, "change": "edited" if each.decision else "deleted"}
            for each in view.altered
        ],
        "next_step": memory.next_step,
        "hypothesis": hypothesis and {"id": hypothesis.id, "idea": hypothesis.title},
        "evidence": view.evidence_id,
        "running": state.running and state.running.id,
        "bottlenecks": [
            {"id": each.id, "title": each.title, "resolved": each.resolved}
            for each in memory.bottlenecks
        ],
        "decisions": [
            {
                "id": each.id,
                "outcome": each.outcome,
                "run": each.run,
                "idea": each.title,
                "reason": each.reason,
                "against_recommendation": each.against_recommendation,
                "voided": each.id in memory.voided,
            }
            for each in memory.decisions
        ],
        "abandoned": [
            {
                "id": each.id,
                "direction": each.title,
                "reason": each.reason,
                "reconsider_if": each.reconsider_if,
                "checked_by": each.test or None,
                "worth_another_look": each.id in reasons,
                "because": reasons.get(each.id),
                "measured": each.decision is not None,
                "patch": each.patch and state.kernel.folder / each.patch,
            }
            for each in memory.standing_directions
        ],
    }


def _readable(state: KernelState, view: Overview) -> RenderableType:
    memory = state.memory
    rows: list[tuple[str, str | Text | None]] = [
        *memory.state.fields,
        (tr("Hypothesis"), memory.hypothesis and display.row(memory.hypothesis, memory)),
        (tr("Evidence"), view.evidence_id),
        (tr("Next"), view.error or view.step.word),
    ]
    for title, entries in (
        (tr("Bottlenecks"), memory.bottlenecks[:_RECENT]),
        (tr("Decisions"), memory.decisions[-_RECENT:]),
        (tr("Abandoned"), memory.standing_directions[-_RECENT:]),
    ):
        rows.append((title, words.joined(*(display.row(e, memory) for e in entries), between="\n")))
    rows += [
        (ripe.label, words.plain(f"{key}: {ripe.because}", words.UNSURE))
        for key, ripe in view.ripe.items()
    ]
    if warning := alteration_warning(state.kernel, view.altered):
        rows.append((tr("Warning"), words.plain(warning, words.BAD)))
    name = words.plain(state.kernel.name, "bold")
    return Group(
        words.joined(name, words.plain(state.kernel.memory_path, words.QUIET)), words.facts(rows)
    )
