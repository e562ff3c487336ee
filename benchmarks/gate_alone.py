"""The gate in a worker of its own, as a run has it but without taking turns on the card."""

import os
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from ktui.language import Language
from ktui.model.gate import Caution, Fault, Invalid, Problem, Side
from ktui.model.job import Cache, SanitizingJob, Timer
from ktui.runs.backends.link import WorkerLink
from ktui.runs.runner.cautions import Gated
from ktui.runs.runner.sanitizer import FAULTS, Sanitizer
from ktui.runs.start.staging import Snapshot

PATIENCE_S = 240


@dataclass(frozen=True)
class Outcome:
    """How a kernel passed each case, or why it did not."""

    gated: dict[str, Gated]
    problem: Problem | None = None

    @property
    def cautions(self) -> list[Caution]:
        return [each for case in self.gated.values() for each in case.remarks.cautions]


def programs(root, entry, spec):
    """The spec and the kernel, as a worker loads them."""
    file, _, function = entry.rpartition(":")
    return Snapshot.take(root, spec).program(root), Snapshot.take(root, file, function).program(
        root
    )


def gate(root, entry, spec, seed, tunes=True):
    """Without `tunes`, each of Triton's tuners takes its first config."""
    end = time.monotonic() + PATIENCE_S

    def interrupt():
        if time.monotonic() > end:
            raise Invalid(Problem(Fault.TIMED_OUT, "no result"))

    spec_program, kernel = programs(root, entry, spec)
    gated, case, nowhere = {}, None, Path(os.devnull)
    with WorkerLink(sys.executable, interrupt, root / "errors.log") as link:
        worker = link.calls
        try:
            worker.settle(root, nowhere, nowhere, PATIENCE_S, seed)
            cases = worker.load_spec(spec_program, tuple(kernel.frozen))
            worker.load(Side.CANDIDATE, kernel)
            if not tunes:
                worker.start_clock(Timer.EVENTS, Cache.WARM)
            for case in (each.name for each in cases):
                report = worker.check(Side.CANDIDATE, case)
                gated[case] = Gated(report, worker.remarks(Side.CANDIDATE, case))
            worker.check_spec()
        except Invalid as invalid:
            return Outcome(gated, invalid.within(case=case).problem)
    return Outcome(gated)


def sanitize(root, entry, spec, cases, tools=FAULTS):
    """What compute-sanitizer's tools find in these cases, with each tuner's first config."""
    job = SanitizingJob(
        *programs(root, entry, spec), dict.fromkeys(cases, ()), 1, Language.EN, PATIENCE_S
    )
    with tempfile.TemporaryDirectory() as scratch:
        places = Path(scratch, "tools"), root / "errors.log"
        return Sanitizer(sys.executable, *places, job, lambda: None).run(tools).results
