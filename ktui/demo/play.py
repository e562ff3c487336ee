"""Playing the demo's loop without the app. Each decision follows what was measured."""

from collections.abc import Callable

from ktui import api
from ktui.api import Kernel, RunHandle, notes
from ktui.api.views import KernelState
from ktui.demo.script import read_script
from ktui.errors import Refusal
from ktui.language import tr
from ktui.model.job import Environment
from ktui.model.memory import Outcome
from ktui.model.run import Run


def play(
    kernel: Kernel,
    device: Environment,
    say: Callable[[str], None],
    follow: Callable[[RunHandle], Run],
) -> None:
    """Take each ready edit through the loop. `say` tells the story, and `follow` awaits a run."""
    say(tr("First evidence: the kernel against itself"))
    evidence = follow(api.bench(kernel))
    if evidence.problem:
        raise Refusal(evidence.problem.summary)
    for edit in read_script(kernel).edits:
        say(tr("Hypothesis: {idea}", idea=edit.idea))
        proposal = edit.proposal(KernelState.of(kernel), device)
        try:
            api.propose(
                kernel,
                proposal.idea,
                evidence=proposal.evidence,
                expect=edit.expect,
                bottleneck=proposal.bottleneck,
            )
        except Refusal as refusal:
            say(f"{refusal.title}: {refusal}")
            continue
        edit.apply(kernel)
        follow(api.bench(kernel))
        review = api.review(kernel)
        is_kept = review.recommended is Outcome.KEEP
        condition = "" if is_kept else tr("The cases or the device change")
        decided = api.decide(
            kernel, review.recommended, reason=review.because, reconsider_if=condition
        )
        say(f"{decided.id}: {decided.outcome.word}. {review.because}")
    notes.set_next_step(kernel, tr("Try an idea of your own."))
