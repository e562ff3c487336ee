"""Histories of a card that CI lacks. The run records are made up; the loop and git are real."""

from dataclasses import replace

from ktui.loop.decide.decision import decide
from ktui.loop.propose.hypothesis import propose
from ktui.loop.remember import notes
from ktui.loop.state import KernelState
from ktui.model import figures
from ktui.model.gate import Fault, GateReport, Problem, Side
from ktui.model.job import Cache, Case, Environment, Timer
from ktui.model.memory import Outcome, Proposal
from ktui.model.run import CaseResult, Latency, Mode, Run, Speedup, Status
from ktui.project.config import load_project
from ktui.project.trees import WorkingTree
from ktui.runs.folder import RunFolder
from ktui.runs.runner import roofline
from ktui.runs.statistics import verdict_of
from ktui.runs.status import invalidated

H100 = Environment(
    "cuda", "NVIDIA H100 80GB HBM3", "3.12", "2.11", "host", timer=Timer.CUPTI, cache=Cache.COLD
)
A100 = replace(H100, name="NVIDIA A100-SXM4-80GB")
CASES = {
    Case("small", "n=256", flops=4e6, bytes_moved=3.35e6): 8.0,
    Case("large", "n=1024", representative=True, flops=4e8, bytes_moved=3.35e8): 800.0,
}


def _latency(us):
    return Latency(us, us, us, us, 5.0, 100, (us,))


def _speedup(ratio):
    return Speedup(ratio, ratio * 0.99, ratio * 1.01)


class History:
    """`times` are those of the version that stands. `loads` are files read at run time."""

    loads = ()

    def __init__(self, shop, name="scale", times=CASES):
        self.shop, self.name, self.times, self.place = shop, name, dict(times), H100

    @property
    def kernel(self):
        return load_project(self.shop.root).kernel(self.name)

    def _case(self, case, us, ratio):
        ceilings = roofline.stated_ceilings(None, self.place)
        return CaseResult(
            case.name,
            case.parameters,
            representative=case.representative,
            gate=GateReport(("spec",), (), 2e-4, 1e-3),
            baseline=_latency(us),
            candidate=_latency(us / ratio),
            speedup=_speedup(ratio),
            verdict=verdict_of(_speedup(ratio), 3),
            reference_us=CASES.get(case, us),
            roofline=ceilings and roofline.estimate(case, us / ratio, "fp16", ceilings),
        )

    def _version(self, snapshot, head=None):
        tree = snapshot.revision or WorkingTree(self.shop.root)
        version = snapshot.version(head)
        return replace(version, files=version.files | {p: tree.hash_of(p) for p in self.loads})

    def bench(self, ratio=1.0):
        """A ratio of None stands for a wrong result."""
        now = KernelState.of(self.kernel)
        folder = RunFolder.create(self.kernel.runs_folder)
        cases = tuple(self._case(case, us, ratio or 1) for case, us in self.times.items())
        speedup = _speedup(figures.geomean(case.speedup.geomean for case in cases))
        baseline = now.without_change
        run = Run(
            id=folder.id,
            status=Status.PASS,
            verdict=verdict_of(speedup, 3),
            speedup=speedup,
            kernel=self.name,
            hypothesis=now.memory.hypothesis and now.memory.hypothesis.id,
            mode=Mode.QUICK,
            started="2026-01-01T00:00:00+00:00",
            command=f"ktui bench {self.name}",
            seed=1,
            bar_percent=3,
            confirmed=True,
            baseline=self._version(baseline),
            candidate=self._version(now.candidate, now.git.head),
            spec=now.spec.version(),
            environment=self.place,
            cases=cases,
        )
        if ratio is None:
            run = invalidated(run, Problem(Fault.MISMATCH, "3 elements differ", Side.CANDIDATE))
        folder.write(run)
        return run

    def open(self, idea, source=None, bottleneck=None, **proposal):
        """Open a hypothesis and make an edit."""
        kernel, evidence = self.kernel, self.bench().id
        bottleneck = bottleneck and notes.add_bottleneck(kernel, bottleneck)
        propose(kernel, Proposal(idea, (evidence,), 5, bottleneck, **proposal), None)
        self.shop.write(
            kernel.file, source or f"{self.shop.read(kernel.file)}STEP = {evidence!r}\n"
        )

    def step(self, idea, ratio, outcome=None, reason="", **opening):
        self.open(idea, **opening)
        self.bench(ratio)
        outcome = outcome or (Outcome.KEEP if (ratio or 0) > 1.05 else Outcome.DISCARD)
        if outcome is Outcome.KEEP:
            self.times = {case: us / ratio for case, us in self.times.items()}
            return decide(self.kernel, outcome, reason)[0]
        return decide(self.kernel, outcome, reason or "It does not pay", "The cases grow")[0]
