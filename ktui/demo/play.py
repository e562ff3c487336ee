"""Playing the demo's loop without the app. Each decision follows what was measured."""

from collections.abc import Callable

from ktui.demo.script import read_script
from ktui.errors import Refusal
from ktui.language import tr
from ktui.loop.decide.decision import decide
from ktui.loop.decide.review import review
from ktui.loop.measure.starting import start_bench
from ktui.loop.propose.hypothesis import propose
from ktui.loop.remember import notes
from ktui.loop.state import KernelState
from ktui.model.job import Environment
from ktui.model.memory import Outcome
from ktui.model.run import Run
from ktui.project.config import Kernel
from ktui.runs.folder import RunFolder


def play(
    kernel: Kernel,
    device: Environment,
    say: Callable[[str], None],
    follow: Callable[[RunFolder], Run],
) -> None:
    say(tr("First evidence: the kernel against itself"))
    evidence = follow(start_bench(kernel))
    if evidence.problem:
        raise Refusal(evidence.problem.summary)
    for edit in read_script(kernel).edits:
        say(tr("Hypothesis: {idea}", idea=edit.idea))
        try:
            propose(kernel, edit.proposal(KernelState.of(kernel), device), device)
        except Refusal as refusal:
            say(f"{refusal.title}: {refusal}")
            continue
        edit.apply(kernel)
        follow(start_bench(kernel))
        case = review(KernelState.of(kernel))
        condition = "" if case.recommended is Outcome.KEEP else tr("The cases or the device change")
        decision_id = decide(kernel, case.recommended, case.because, condition)
        say(f"{decision_id}: {case.recommended.word}. {case.because}")
    notes.set_next_step(kernel, tr("Try an idea of your own."))
