"""Commands that write the memory file: propose, decide, abandon, apply and void."""

import click

from ktui.cli.output import json_option, kernel_argument, report
from ktui.dead_ends.conditions import FORMS
from ktui.language import tr
from ktui.loop.decide import decision as deciding
from ktui.loop.edits.patches import apply_patch, patch_path
from ktui.loop.measure.devices import device_if_known
from ktui.loop.propose import hypothesis as proposing
from ktui.loop.remember import notes
from ktui.loop.remember.targets import recorded_target
from ktui.loop.state import KernelState
from ktui.model.memory import Outcome, Proposal
from ktui.project.config import Kernel

_reason_option = click.option("--reason", default="", help="Why, for the log.")
_condition_option = click.option("--reconsider-if", default="", help="When to try it again.")
_test_option = click.option(
    "--checked-by", "test", default="", metavar="TEST", help=f"A test for it, such as: {FORMS}"
)


@click.command()
@kernel_argument
@click.argument("text")
@click.option("--evidence", multiple=True, metavar="ID", help="A run or profile. May repeat.")
@click.option(
    "--expect", type=proposing.percent, required=True, metavar="PERCENT", help="Expected gain."
)
@click.option("--bottleneck", metavar="ID", help="The bottleneck that it attacks.")
@click.option("--retry-because", default="", help="What has changed since it was abandoned.")
@click.option("--different-idea", is_flag=True, help="It only resembles an abandoned direction.")
@click.option(
    "--technique", "techniques", multiple=True, metavar="ID", help="Correct what is recognised."
)
@json_option
def propose(
    kernel: Kernel,
    text: str,
    evidence: tuple[str, ...],
    expect: float,
    bottleneck: str | None,
    retry_because: str,
    different_idea: bool,
    techniques: tuple[str, ...],
    as_json: bool,
) -> None:
    """Open a hypothesis, backed by evidence."""
    corrected = techniques or None
    proposal = Proposal(
        text, evidence, expect, bottleneck, retry_because, different_idea, corrected
    )
    hypothesis_id = proposing.propose(kernel, proposal, device_if_known(kernel))
    message = tr(
        "{id} is open. Edit {file}, then run: ktui bench {kernel}",
        id=hypothesis_id,
        file=kernel.file,
        kernel=kernel.name,
    )
    report(as_json, {"id": hypothesis_id}, message)


@click.command()
@kernel_argument
@click.argument("outcome", type=click.Choice(["keep", "discard", "shelve"]))
@_reason_option
@_condition_option
@_test_option
@json_option
def decide(
    kernel: Kernel, outcome: str, reason: str, reconsider_if: str, test: str, as_json: bool
) -> None:
    """Keep, discard or shelve the open hypothesis.

    A keep makes one commit. Discard and shelve save the edit as a patch and restore the sources;
    they need --reason and --reconsider-if.
    """
    decision_id = deciding.decide(kernel, Outcome(outcome), reason, reconsider_if, test)
    memory = KernelState.of(kernel).memory
    decision = next(each for each in memory.decisions if each.id == decision_id)
    patch = next(
        (patch_path(kernel, a) for a in memory.directions if a.decision == decision_id), None
    )
    aim = recorded_target(decision)
    result = {
        "id": decision_id,
        "outcome": outcome,
        "run": decision.run,
        "patch": patch,
        "staged": deciding.staged_text_of(decision),
        "target": aim,
        "against_recommendation": decision.against_recommendation,
    }
    lines = [f"{decision_id}: {Outcome(outcome).word}. {decision.result}"]
    if aim:
        lines.append(aim)
    if patch:
        lines.append(tr("The sources are restored. The edit is saved as {path}.", path=patch))
    if staged := deciding.staged_text_of(decision):
        lines.append(tr("Text that was only staged is saved: git show {ref}", ref=staged))
    if decision.against_recommendation:
        lines.append(tr("This goes against the recommendation, and is logged as such."))
    report(as_json, result, "\n".join(lines))


@click.command()
@kernel_argument
@click.argument("text")
@_reason_option
@_condition_option
@_test_option
@json_option
def abandon(
    kernel: Kernel, text: str, reason: str, reconsider_if: str, test: str, as_json: bool
) -> None:
    """Record a direction that was dropped before ktui.

    It needs --reason and --reconsider-if.
    """
    direction_id = notes.abandon(kernel, text, reason, reconsider_if, test)
    report(as_json, {"id": direction_id}, tr("{id} is recorded, as unmeasured.", id=direction_id))


@click.command()
@kernel_argument
@click.argument("entry_id", metavar="ID")
@json_option
def apply(kernel: Kernel, entry_id: str, as_json: bool) -> None:
    """Apply the saved patch of a discarded or shelved edit."""
    paths = apply_patch(kernel, entry_id)
    report(as_json, {"files": paths}, tr("Patched {files}.", files=", ".join(paths)))


@click.command()
@kernel_argument
@click.argument("decision_id", metavar="ID")
@_reason_option
@json_option
def void(kernel: Kernel, decision_id: str, reason: str, as_json: bool) -> None:
    """Correct a mistaken decision with a new entry."""
    new_id = deciding.void(kernel, decision_id, reason)
    report(as_json, {"id": new_id}, tr("{id} voids it. No source file was changed.", id=new_id))
