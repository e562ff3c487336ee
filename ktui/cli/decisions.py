"""Commands that write the memory file: propose, decide, abandon, apply and void."""

import click

from ktui import api
from ktui.api import Kernel, decisions
from ktui.api.hypotheses import percent
from ktui.api.notes import TEST_FORMS
from ktui.cli.context import json_option, kernel_argument
from ktui.cli.output import report
from ktui.language import tr
from ktui.model.memory import Outcome

_reason_option = click.option("--reason", default="", help="Why, for the log.")
_condition_option = click.option("--reconsider-if", default="", help="When to try it again.")
_test_option = click.option(
    "--checked-by", "test", default="", metavar="TEST", help=f"A test for it, such as: {TEST_FORMS}"
)


@click.command()
@kernel_argument
@click.argument("text")
@click.option("--evidence", multiple=True, metavar="ID", help="A run or profile. May repeat.")
@click.option("--expect", type=percent, required=True, metavar="PERCENT", help="Expected gain.")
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
    hypothesis_id = api.propose(
        kernel,
        text,
        evidence=evidence,
        expect=expect,
        bottleneck=bottleneck,
        retry_because=retry_because,
        different_idea=different_idea,
        techniques=techniques,
    )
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
    decided = api.decide(
        kernel, Outcome(outcome), reason=reason, reconsider_if=reconsider_if, checked_by=test
    )
    lines = [f"{decided.id}: {decided.outcome.word}. {decided.result}"]
    if decided.target:
        lines.append(decided.target)
    if decided.patch:
        saved = tr("The sources are restored. The edit is saved as {path}.", path=decided.patch)
        lines.append(saved)
    if decided.staged:
        lines.append(tr("Text that was only staged is saved: git show {ref}", ref=decided.staged))
    if decided.against_recommendation:
        lines.append(tr("This goes against the recommendation, and is logged as such."))
    report(as_json, decided, "\n".join(lines))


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
    direction_id = api.abandon(
        kernel, text, reason=reason, reconsider_if=reconsider_if, checked_by=test
    )
    report(as_json, {"id": direction_id}, tr("{id} is recorded, as unmeasured.", id=direction_id))


@click.command()
@kernel_argument
@click.argument("entry_id", metavar="ID")
@json_option
def apply(kernel: Kernel, entry_id: str, as_json: bool) -> None:
    """Apply the saved patch of a discarded or shelved edit."""
    paths = decisions.apply_patch(kernel, entry_id)
    report(as_json, {"files": paths}, tr("Patched {files}.", files=", ".join(paths)))


@click.command()
@kernel_argument
@click.argument("decision_id", metavar="ID")
@_reason_option
@json_option
def void(kernel: Kernel, decision_id: str, reason: str, as_json: bool) -> None:
    """Correct a mistaken decision with a new entry."""
    new_id = decisions.void(kernel, decision_id, reason)
    report(as_json, {"id": new_id}, tr("{id} voids it. No source file was changed.", id=new_id))
